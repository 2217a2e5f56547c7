#include "src/loop/patience.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace darpc::internal {
namespace {

constexpr Duration kShortestTurn = std::chrono::microseconds(2);
constexpr Duration kLongestTurn = std::chrono::microseconds(200);

// How long this thread spins before it yields.
constinit thread_local Duration turn = std::chrono::microseconds(16);

// True if the thread has had to make way for another since it last yielded.
bool Yield() {
  constinit thread_local int64_t switches = 0;
  sched_yield();
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(switches, usage.ru_nivcsw) != usage.ru_nivcsw;
}

}  // namespace

Duration Patience::SpinLimit(const PollOptions& options) {
  if (options.mode == Polling::kAdaptive) return absl::ToChronoNanoseconds(options.spin);
  return options.mode == Polling::kBusy ? Duration::max() : Duration::zero();
}

bool Patience::KeepSpinning(TimePoint now) {
  if (idle_since_ == kNever) idle_since_ = last_yield_ = now;
  if (now - idle_since_ >= spin_limit_) return false;
  if (now - last_yield_ >= turn) {
    last_yield_ = now;
    turn = std::clamp(Yield() ? turn / 2 : turn * 2, kShortestTurn, kLongestTurn);
  }
  return true;
}

}  // namespace darpc::internal
