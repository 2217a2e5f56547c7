#include "src/loop/idle_strategy.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace darpc::internal {
namespace {

// True if the thread has had to make way for another since it last yielded.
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
  if (crowded() || now - last_yield_ >= turn_) {
    const bool made_way = Yield();
    last_yield_ = made_way ? SystemClock().Now() : now;
    if (last_yield_ - now > kLongestUsefulYield) {
      turn_ = kLongestTurn;
    } else {
      turn_ = std::clamp(made_way ? turn_ / 2 : turn_ * 2, kShortestTurn, kLongestTurn);
    }
  }
  return true;
}

}  // namespace darpc::internal
