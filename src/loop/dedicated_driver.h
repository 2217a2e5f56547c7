#pragma once

#include <memory>

#include "src/loop/driver.h"

namespace darpc::internal {

// Runs a Loop on one thread, which keeps it until it stops.
class DedicatedDriver final : public Driver {
 public:
  enum class Role { kServerCore, kActiveClient };

  static absl::StatusOr<std::shared_ptr<Loop>> CreateLoop(Role role, const PollOptions& options);

  // Runs a Loop from `CreateLoop` on this thread until `finished` holds, and then stops it.
  static void Run(Loop& loop, absl::FunctionRef<bool()> finished);

  // A server's polling options say nothing about how other threads should wait for it.
  Loop* LoopToAwait() const override { return is_server_core() ? nullptr : &loop(); }
  bool is_server_core() const override { return role_ == Role::kServerCore; }

 private:
  DedicatedDriver(Loop& loop, const PollOptions& options, Role role)
      : Driver(loop, options), role_(role) {}

  // A client's Loop outlives its channels, each of which is in the gate while it is open.
  bool ExpectsWork() const override { return is_server_core() || !loop().gate().empty(); }

  const Role role_;
};

}  // namespace darpc::internal
