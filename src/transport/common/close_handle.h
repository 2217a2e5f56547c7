#pragma once

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "src/transport/common/cluster.h"
#include "src/transport/common/link.h"

namespace darpc::internal {

// Lets the manager thread close a Link that lives on a Loop, whether that Link has not started yet,
// is running, or is gone.
class CloseHandle {
 public:
  explicit CloseHandle(std::shared_ptr<LoopInterface> loop) : loop_(std::move(loop)) {}

  // The manager thread calls this.
  void Close(absl::Status why) const {
    loop_->Post([end = end_, why = std::move(why)] {
      end->why.Update(why);
      if (end->link != nullptr) end->link->Close(why);
    });
  }

  // The Loop's holder calls these as the Link starts and as it closes.
  void Attach(Link& link) const {
    end_->link = &link;
    if (!end_->why.ok()) link.Close(end_->why);
  }
  void Detach() const { end_->link = nullptr; }

 private:
  struct LoopEnd {
    Link* link = nullptr;
    absl::Status why;
  };

  const std::shared_ptr<LoopInterface> loop_;
  const std::shared_ptr<LoopEnd> end_ = std::make_shared<LoopEnd>();
};

}  // namespace darpc::internal
