#pragma once

#include <memory>
#include <utility>

#include "src/base/fd.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// Has a Loop poll a lodger Loop as if that were one of its transports.
class LodgerCluster final : public Cluster {
 public:
  // `quiet` is never rung: a lodger wakes its landlord through the inbox.
  LodgerCluster(std::shared_ptr<LoopInterface> landlord, std::shared_ptr<Loop> lodger,
                EventFd quiet)
      : Cluster(std::move(landlord)), lodger_(std::move(lodger)), quiet_(std::move(quiet)) {}

  int Poll(int /*budget*/) override {
    bool worked = false;
    if (!lodger_->stopped()) lodger_->Enter([&] { worked = lodger_->Step(); });
    return worked ? 1 : 0;
  }

  bool Arm() override { return lodger_->stopped() || lodger_->Arm(); }
  int fd() const override { return quiet_.fd(); }

 private:
  const std::shared_ptr<Loop> lodger_;
  const EventFd quiet_;
};

}  // namespace darpc::internal
