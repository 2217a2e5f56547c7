#pragma once

#include "darpc/options.h"
#include "src/base/clock.h"

namespace darpc::internal {

// Decides, within one wait, how long a thread with nothing to do goes on spinning.
//
// The thread that owes the answer may be waiting for this very processor, so a spinning thread
// yields now and then. Each thread learns how often from whether its yields let another thread run:
// alone on its processor it soon makes no system call, and sharing one it gives way almost at once.
class Patience {
 public:
  // A spinning thread reads the clock only once in this many looks.
  static constexpr unsigned kLooksPerClockRead = 32;

  // How long to spin in a mode, kept by the Loop since the conversion is not free.
  static Duration SpinLimit(const PollOptions& options);

  explicit Patience(Duration spin_limit) : spin_limit_(spin_limit) {}

  void Renew() { idle_since_ = kNever; }

  // False when it is time to sleep.
  bool KeepSpinning(TimePoint now);

 private:
  const Duration spin_limit_;
  TimePoint idle_since_ = kNever;
  TimePoint last_yield_;
};

}  // namespace darpc::internal
