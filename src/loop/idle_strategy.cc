#include "src/loop/idle_strategy.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace darpc::internal {
namespace {

// Returns whether another thread has taken the CPU from this one since its last yield.
bool Yield() {
  constinit thread_local int64_t switches = 0;
  sched_yield();
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(switches, usage.ru_nivcsw) != usage.ru_nivcsw;
}

}  // namespace

Duration IdleStrategy::SpinLimit(const PollOptions& options) {
  if (options.mode == Polling::kAdaptive) return absl::ToChronoNanoseconds(options.spin);
  return options.mode == Polling::kBusy ? Duration::max() : Duration::zero();
}

bool IdleStrategy::KeepSpinning(TimePoint now) {
  if (idle_since_ == kNever) idle_since_ = last_yield_ = now;
  if (now - idle_since_ >= spin_limit_) return false;
  if (shares_cpu() || now - last_yield_ >= yield_interval_) {
    const bool switched = Yield();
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
