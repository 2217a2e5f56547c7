// A transport within one Loop, which can lose a call's frames.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "darpc/options.h"
#include "src/base/fd.h"
#include "src/base/list.h"
#include "src/transport/seam/cluster.h"
#include "src/transport/seam/link.h"

namespace darpc::internal {

class PipeLink;

class PipeCluster final : public Cluster {
 public:
  // `quiet` is never rung: all that happens here is done by the Loop's holder.
  PipeCluster(std::shared_ptr<Host> host, Bell quiet)
      : Cluster(std::move(host)), quiet_(std::move(quiet)) {}

  struct Pipe {
    std::unique_ptr<Link> client;
    std::unique_ptr<Link> server;
  };
  Pipe MakePipe(const LinkOptions& client, const LinkOptions& server);

  // From any thread.
  void DropNextFrom(Side side) { ++to_drop(side); }

  int Poll(int budget) override;
  bool Arm() override;
  int fd() const override { return quiet_.fd(); }

 private:
  friend class PipeLink;

  std::atomic<int>& to_drop(Side side) {
    return side == Side::kClient ? requests_to_drop_ : answers_to_drop_;
  }

  const Bell quiet_;
  List<PipeLink> with_news_;
  std::atomic<int> requests_to_drop_ = 0;
  std::atomic<int> answers_to_drop_ = 0;
};

}  // namespace darpc::internal
