// A transport within one thread, which can lose a call's frames.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "darpc/options.h"
#include "src/base/fd.h"
#include "src/base/list.h"
#include "src/transport/common/cluster.h"
#include "src/transport/common/link.h"

namespace darpc::internal {

class PipeLink;

// How many requests and answers the pipes of a Sandbox have yet to drop. Any thread may change it.
struct Losses {
  std::atomic<int>& from(Side side) { return side == Side::kClient ? requests : answers; }

  std::atomic<int> requests = 0;
  std::atomic<int> answers = 0;
};

// The ends of pipes on one Loop. The two ends of a pipe must never run at the same time.
class PipeCluster final : public Cluster {
 public:
  // `quiet` is never signalled, since only a Loop's holder makes anything happen here.
  PipeCluster(std::shared_ptr<LoopInterface> host, Losses& losses, EventFd quiet)
      : Cluster(std::move(host)), losses_(losses), quiet_(std::move(quiet)) {}

  struct Pipe {
    std::unique_ptr<Link> client;
    std::unique_ptr<Link> server;
  };
  Pipe MakePipeTo(PipeCluster& servers, const LinkOptions& client, const LinkOptions& server);

  int Poll(int budget) override;
  bool Arm() override;
  int fd() const override { return quiet_.fd(); }

 private:
  friend class PipeLink;

  Losses& losses_;
  const EventFd quiet_;
  List<PipeLink> ready_;
};

}  // namespace darpc::internal
