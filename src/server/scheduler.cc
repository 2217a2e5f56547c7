#include "src/server/scheduler.h"

#include <algorithm>

namespace darpc::internal {
namespace {

// Under overload, receiving and refusing calls may take about this part of the core's time.
constexpr int kSlicesPerPollTime = 32;
constexpr Duration kLongestSlice = std::chrono::milliseconds(32);

// Replies leave when a slice ends, and calls arrive only between slices.
constexpr int kSlicesPerTimeout = 5;

}  // namespace

[[gnu::noinline]] void Scheduler::RunTimedSlice() {
  if (flows_.empty()) return;
  BeginTimedSlice();
  do {
    flows_.BeginTurn().RunTurn();
  } while (!flows_.empty() && !loop_.time_slice().over());
}

// A lone call is not timed. It has nobody to be fair to, and its latency matters most.
bool Scheduler::RunSlice() {
  timed_ = flows_.size() != 1 || flows_.front().waiting() > 1;
  if (timed_) {
    RunTimedSlice();
  } else {
    flows_.BeginTurn().RunTurn();
  }
  if (!flows_.empty()) return true;
  shedder_.OnQueueEmpty();
  return false;
}

// Each poll of many sockets costs system calls, however little it finds. A flood of calls would
// take the whole core that way, so the slices grow with the time between them.
void Scheduler::BeginTimedSlice() {
  const TimePoint now = loop_.clock().Now();
  flows_at_last_slice_ = flows_.size();
  Duration length = TimeSlice::kLength;
  if (overloaded()) {
    const Duration between = std::min(now - last_lap_end_, kLongestSlice);
    length = std::clamp(kSlicesPerPollTime * between, TimeSlice::kLength, kLongestSlice);
  }
  loop_.time_slice().Begin(now, length);
}

bool Scheduler::EndLap(Flow& flow, RunTimeEstimate& run_time) {
  last_lap_end_ = loop_.clock().Now();
  const TimeSlice::Lap lap = loop_.time_slice().EndLap(last_lap_end_);
  if (lap.tasks == 1) run_time.Add(lap.time, last_lap_end_);
  flows_.Charge(flow, lap);
  return !loop_.time_slice().over();
}

bool Scheduler::ShouldShedOnArrival(const Flow& flow, Duration time_left, Duration run_time) {
  const Duration wait =
      run_time *
      static_cast<int64_t>(flow.waiting() * std::max(flows_.size(), flows_at_last_slice_));
  return flow.waiting() > 0 && shedder_.ShouldShed(wait, time_left - wait - run_time);
}

// The call passes through the queue at least twice: for its work, and for its answer. A miss is
// predicted, since by the time that a late answer shows it, the whole queue is late too.
bool Scheduler::ShouldShedDeferring(const CoroutineFlow& coroutines, Duration time_left) {
  if (2 * loop_.ready_backlog() <= TimeSlice::kLength) {
    ready_queue_shedder_.OnQueueEmpty();
    return false;
  }
  const Duration wait = 2 * loop_.ready_backlog(&coroutines);
  if (wait > time_left) ready_queue_shedder_.OnDeadlineMissed();
  return ready_queue_shedder_.ShouldShed(wait, time_left - wait);
}

bool Scheduler::ShouldShedAtStart(const Flow& flow, Duration waited, Duration spare) {
  const bool others_wait = flows_.size() > 1 || flow.waiting() > 1;
  if (others_wait && shedder_.ShouldShed(waited, spare)) return true;
  loop_.time_slice().Limit(std::min((waited + spare) / kSlicesPerTimeout, spare / 2));
  return false;
}

}  // namespace darpc::internal
