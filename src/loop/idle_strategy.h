#pragma once

#include <utility>

#include "darpc/options.h"
#include "src/base/clock.h"

namespace darpc::internal {

// Decides, within one wait, how long a thread with nothing to do goes on spinning.
//
// The thread that owes the answer may be waiting for this very CPU, so a spinning thread yields now
// and then. Each thread adapts how often, by whether its yields let another thread run briefly.
// Alone on its CPU, it soon makes no system call. Sharing the CPU with its peer, it yields at once.
// Beside a thread that only computes, it seldom yields, since that would cost it a whole time
// slice.
//
// Spinning is wasted if the wait outlasts it. A thread whose spins keep ending that way sleeps at
// once in its next few waits, and then tries again.
class IdleStrategy {
 public:
  enum class Spin : bool { kWhileItPays, kAlways };

  // A spinning thread reads the clock only once in this many polls, unless it shares its CPU.
  static constexpr unsigned kPollsPerClockRead = 32;

  // If a yield takes longer than this, the other thread was doing more than answering.
  static constexpr Duration kLongestUsefulYield = std::chrono::microseconds(500);

  // Whether this thread seems to share its CPU with its peer, and so should yield at once.
  static bool shares_cpu() { return yield_interval_ == kShortestInterval; }

  // How long to spin. The Driver keeps the result, since the conversion takes time.
  static Duration SpinLimit(const PollOptions& options);

  explicit IdleStrategy(Duration spin_limit, Spin spin = Spin::kWhileItPays)
      : spin_limit_(spin_limit), spin_(spin) {}
  IdleStrategy(const IdleStrategy&) = delete;
  IdleStrategy& operator=(const IdleStrategy&) = delete;
  ~IdleStrategy() { Reset(); }

  // Work has arrived.
  void Reset() {
    if (!std::exchange(gave_up_, false) && penalty_ > 0) --penalty_;
    idle_since_ = kNever;
  }

  // Returns false when it is time to sleep.
  bool KeepSpinning(TimePoint now);

 private:
  bool WorthSpinning(TimePoint now);

  static constexpr Duration kShortestInterval = std::chrono::microseconds(2);
  static constexpr Duration kLongestInterval = std::chrono::microseconds(200);

  // How long this thread spins before it yields.
  static inline thread_local Duration yield_interval_ = std::chrono::microseconds(16);

  // A wasted spin adds to the penalty, and a useful spin takes one off. After a wasted spin, the
  // thread skips as many spins as its penalty was before.
  static constexpr int kPenaltyForWaste = 4;
  static constexpr int kLargestPenalty = 32;
  static inline thread_local int penalty_ = 0;
  static inline thread_local int spins_to_skip_ = 0;

  const Duration spin_limit_;
  const Spin spin_;
  bool gave_up_ = false;
  TimePoint idle_since_ = kNever;
  TimePoint last_yield_;
};

}  // namespace darpc::internal
