#pragma once

#include "darpc/options.h"
#include "src/base/clock.h"

namespace darpc::internal {

// Decides, within one wait, how long a thread with nothing to do goes on spinning.
//
// The thread that owes the answer may be waiting for this very processor, so a spinning thread
// yields now and then. Each thread learns how often from whether its yields let another thread run
// briefly: alone on its processor it soon makes no system call, sharing one with its peer it gives
// way at once, and it does not hand whole time slices to a thread that only computes.
class IdleStrategy {
 public:
  // A spinning thread reads the clock only once in this many looks, unless it is crowded.
  static constexpr unsigned kLooksPerClockRead = 32;

  // A thread that keeps the processor for longer was not just answering.
  static constexpr Duration kLongestUsefulYield = std::chrono::microseconds(500);

  // Whether this thread should give way as soon as it has nothing to do.
  static bool crowded() { return turn_ == kShortestTurn; }

  // How long to spin in a mode, kept by the Loop since the conversion is not free.
  static Duration SpinLimit(const PollOptions& options);

  explicit IdleStrategy(Duration spin_limit) : spin_limit_(spin_limit) {}

  void Renew() { idle_since_ = kNever; }

  // False when it is time to sleep.
  bool KeepSpinning(TimePoint now);

 private:
  static constexpr Duration kShortestTurn = std::chrono::microseconds(2);
  static constexpr Duration kLongestTurn = std::chrono::microseconds(200);

  // How long this thread spins before it yields.
  static inline thread_local Duration turn_ = std::chrono::microseconds(16);

  const Duration spin_limit_;
  TimePoint idle_since_ = kNever;
  TimePoint last_yield_;
};

}  // namespace darpc::internal
