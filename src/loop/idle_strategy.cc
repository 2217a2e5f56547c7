#include "src/loop/idle_strategy.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace darpc::internal {
namespace {

int64_t InvoluntarySwitches() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

// Returns whether the yield gave the CPU to another thread. A preemption at another time, as by a
// kernel worker, shows no thread that waits for this CPU. The count of the last yield is used only
// while it is recent, which saves a system call where every poll yields.
bool Yield(TimePoint now) {
  constexpr Duration kRecent = std::chrono::microseconds(10);
  constinit thread_local int64_t switches = 0;
  constinit thread_local TimePoint counted_at;
  if (now - std::exchange(counted_at, now) > kRecent) switches = InvoluntarySwitches();
  sched_yield();
  const int64_t before = std::exchange(switches, InvoluntarySwitches());
  return switches != before;
}

}  // namespace

Duration IdleStrategy::SpinLimit(const PollOptions& options) {
  if (options.mode == Polling::kAdaptive) return absl::ToChronoNanoseconds(options.spin);
  return options.mode == Polling::kBusy ? Duration::max() : Duration::zero();
}

bool IdleStrategy::WorthSpinning(TimePoint now) {
  const bool adapts = spin_ == Spin::kWhileItPays && spin_limit_ != Duration::zero() &&
                      spin_limit_ != Duration::max();
  if (idle_since_ == kNever) {
    idle_since_ = last_yield_ = now;
    if (adapts && spins_to_skip_ > 0) {
      --spins_to_skip_;
      return false;
    }
  }
  if (now - idle_since_ < spin_limit_) return true;
  if (adapts)
    spins_to_skip_ =
        std::exchange(penalty_, std::min(penalty_ + kPenaltyForWaste, kLargestPenalty));
  return false;
}

bool IdleStrategy::KeepSpinning(TimePoint now) {
  gave_up_ = gave_up_ || !WorthSpinning(now);
  if (gave_up_) return false;
  if (shares_cpu() || now - last_yield_ >= yield_interval_) {
    const bool switched = Yield(now);
    last_yield_ = switched ? SystemClock().Now() : now;
    if (last_yield_ - now > kLongestUsefulYield) {
      yield_interval_ = kLongestInterval;
    } else {
      yield_interval_ = std::clamp(switched ? yield_interval_ / 2 : yield_interval_ * 2,
                                   kShortestInterval, kLongestInterval);
    }
  }
  return true;
}

}  // namespace darpc::internal
