#pragma once

#include <memory>
#include <utility>

#include "src/loop/driver.h"

namespace darpc::internal {

// Runs a Sandbox's server core on whichever thread holds the Sandbox's own Loop, the parent.
class NestedDriver final : public Driver {
 public:
  NestedDriver(Loop& loop, std::shared_ptr<Loop> parent)
      : Driver(loop, {}), parent_(std::move(parent)) {}

  Loop* LoopToAwait() const override { return parent_.get(); }

 private:
  const std::shared_ptr<Loop> parent_;
};

// Lets the parent poll a nested Loop as if that were one of its transports.
class NestedLoopCluster final : public Cluster {
 public:
  NestedLoopCluster(std::shared_ptr<LoopInterface> parent, std::shared_ptr<Loop> nested)
      : Cluster(std::move(parent)), nested_(std::move(nested)) {}

  int Poll(int /*budget*/) override {
    if (std::exchange(armed_, false)) {
      nested_->lock().EndSleep();
      nested_->lock().holder_event().Drain();
    }
    bool worked = false;
    if (!nested_->stopped()) nested_->RunAsHolder([&] { worked = nested_->Step(); });
    return worked ? 1 : 0;
  }

  // A task that is posted to the nested Loop then wakes the parent.
  bool Arm() override {
    armed_ = true;
    return nested_->stopped() || (nested_->Arm() && nested_->lock().BeginSleep());
  }

  int fd() const override { return nested_->lock().holder_event().fd(); }

 private:
  const std::shared_ptr<Loop> nested_;
  bool armed_ = false;
};

}  // namespace darpc::internal
