#pragma once

#include <sched.h>

#include "darpc/options.h"
#include "src/base/clock.h"

namespace darpc::internal {

// Decides, within one wait, how long a thread with nothing to do goes on spinning.
class Patience {
 public:
  // A spinning thread reads the clock only once in this many looks.
  static constexpr unsigned kLooksPerClockRead = 32;

  // How long to spin in a mode, kept by the Loop since the conversion is not free.
  static Duration SpinLimit(const PollOptions& options) {
    if (options.mode == Polling::kAdaptive) return absl::ToChronoNanoseconds(options.spin);
    return options.mode == Polling::kBusy ? Duration::max() : Duration::zero();
  }

  explicit Patience(Duration spin_limit) : spin_limit_(spin_limit) {}

  void Renew() { idle_since_ = kNever; }

  // False when it is time to sleep.
  bool KeepSpinning(TimePoint now) {
    if (idle_since_ == kNever) idle_since_ = now;
    if (now - idle_since_ >= spin_limit_) return false;
    // By now the thread that owes the answer may well be waiting for this very processor.
    if (now - idle_since_ >= kYieldAfter) sched_yield();
    return true;
  }

 private:
  static constexpr Duration kYieldAfter = std::chrono::microseconds(10);

  const Duration spin_limit_;
  TimePoint idle_since_ = kNever;
};

}  // namespace darpc::internal
