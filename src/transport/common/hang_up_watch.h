#pragma once

#include <memory>
#include <utility>

#include "src/base/fd.h"
#include "src/base/manager_thread.h"
#include "src/transport/common/close_handle.h"

namespace darpc::internal {

// Closes a Link when the peer of its socket hangs up. The manager thread watches, since neither a
// busy Loop nor an idle passive Loop looks at descriptors. That thread must destroy the watch
// before the socket closes.
class HangUpWatch {
 public:
  explicit HangUpWatch(std::shared_ptr<LoopInterface> loop) : close_handle_(std::move(loop)) {}

  absl::Status Start(const Fd& socket) { return watch_.Start(socket.get(), Watch::For::kHangUp); }

  // The Loop's holder may call this.
  const CloseHandle& close_handle() const { return close_handle_; }

 private:
  const CloseHandle close_handle_;
  Watch watch_{[this] {
    watch_.Stop();
    close_handle_.Close(PeerClosed());
  }};
};

}  // namespace darpc::internal
