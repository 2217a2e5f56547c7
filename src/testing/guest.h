#pragma once

#include <memory>
#include <utility>

#include "src/base/fd.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// Has a Loop poll a guest Loop as if that were one of its transports.
class GuestCluster final : public Cluster {
 public:
  // `quiet` is never rung: a guest wakes its landlord through the inbox.
  GuestCluster(std::shared_ptr<Host> landlord, std::shared_ptr<Loop> guest, Bell quiet)
      : Cluster(std::move(landlord)), guest_(std::move(guest)), quiet_(std::move(quiet)) {}

  int Poll(int /*budget*/) override {
    bool worked = false;
    if (!guest_->stopped()) guest_->Enter([&] { worked = guest_->Step(); });
    return worked ? 1 : 0;
  }

  bool Arm() override { return guest_->stopped() || guest_->Arm(); }
  int fd() const override { return quiet_.fd(); }

 private:
  const std::shared_ptr<Loop> guest_;
  const Bell quiet_;
};

}  // namespace darpc::internal
