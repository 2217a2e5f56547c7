#pragma once

#include <memory>
#include <utility>

#include "src/loop/driver.h"
#include "src/loop/readiness_fd.h"

namespace darpc::internal {

// Lets the application run the Loop, from its own epoll or by waiting for a future. It has no
// thread.
class PassiveDriver final : public Driver {
 public:
  enum class Polled { kWorked, kIdle, kHeldElsewhere };

  static absl::StatusOr<std::shared_ptr<Loop>> CreateLoop(
      const PollOptions& options, std::shared_ptr<const Clock> manual_clock = nullptr);

  // The driver of a Loop from `CreateLoop`.
  static PassiveDriver& Of(Loop& loop) { return static_cast<PassiveDriver&>(loop.driver()); }

  int fd() const { return readiness_.fd(); }

  // Runs one round if the Loop is free. With `arm`, `fd()` is then readable exactly when there may
  // be more to do.
  Polled PollOnce(bool arm);

  SleepTerms OnCallerSleeps() override;

 private:
  PassiveDriver(Loop& loop, const PollOptions& options, ReadinessFd readiness)
      : Driver(loop, options), readiness_(std::move(readiness)) {}

  bool TryArmAndRelease();

  const ReadinessFd readiness_;
};

}  // namespace darpc::internal
