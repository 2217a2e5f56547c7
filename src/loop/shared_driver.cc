#include "src/loop/shared_driver.h"

#include <sched.h>

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/thread.h"
#include "src/loop/idle_strategy.h"

namespace darpc::internal {
namespace {

// The backup poller takes over within twice its current interval after the last caller has left.
constexpr Duration kShortestInterval = std::chrono::milliseconds(1);
constexpr Duration kLongestInterval = std::chrono::milliseconds(16);

}  // namespace

absl::StatusOr<std::shared_ptr<Loop>> SharedDriver::StartLoop(const PollOptions& options) {
  auto loop = Loop::Create({.borrowable = true, .poll_batch = options.batch});
  DARPC_RETURN_IF_ERROR(loop.status());
  auto* const driver = new SharedDriver(**loop, options);
  (*loop)->SetDriver(std::unique_ptr<Driver>(driver));
  (*loop)->set_defers_callbacks(true);
  DARPC_RETURN_IF_ERROR(
      StartDetachedThread("darpc-client", [driver, alive = *loop] { driver->RunBackupPoller(); }));
  return loop;
}

void SharedDriver::OnCallerPolls() {
  polling_callers_cpu_.store(sched_getcpu(), std::memory_order_relaxed);
}

Driver::SleepTerms SharedDriver::OnCallerSleeps() {
  loop().lock().WakeDriver();
  return {.retry_after = kLongestPark};
}

void SharedDriver::RunBackupPoller() {
  for (LoopLock& lock = loop().lock();;) {
    if (!TryAcquire(lock.unused_since_driver_slept())) AcquireWhenNeeded();
    PollAndSleep();
  }
}

// A request must be taken after each sleep, or the next request would not signal the event.
bool SharedDriver::TryAcquire(bool unpolled) {
  const bool requested = loop().lock().TakeDriverRequest();
  return loop().TryAcquireHandedOver() || ((requested || unpolled) && loop().TryAcquire());
}

void SharedDriver::AcquireWhenNeeded() {
  for (Duration interval = kShortestInterval;;
       interval = std::min(2 * interval, kLongestInterval)) {
    const uint64_t ticks = loop().ticks();
    Sleep(-1, SystemClock().Now() + interval);
    if (TryAcquire(/*unpolled=*/loop().ticks() == ticks)) return;
  }
}

void SharedDriver::PollAndSleep() {
  loop().set_defers_callbacks(false);
  loop().Step();
  if (loop().has_demand())
    PollUntil([this] { return !loop().has_demand(); }, kNever, WhenIdle::kReturn);
  const TimePoint wake_up = loop().Arm() ? loop().wake_up_time() : TimePoint::min();
  loop().set_defers_callbacks(true);
  loop().ReleaseArmed();
  Sleep(loop().fd(), wake_up);
}

// Starting a coroutine wakes the backup poller, since the caller may never wait for it. If the
// caller does poll, and on this CPU, the backup poller yields to it. Otherwise each step of the
// coroutine would cost two context switches.
void SharedDriver::Sleep(int fd, TimePoint deadline) {
  SleepOn(loop().lock().driver_event(), {fd}, deadline);
  int cpu = sched_getcpu();
  if (!polling_callers_cpu_.compare_exchange_strong(cpu, kNoCpu)) return;
  const TimePoint start = SystemClock().Now();
  sched_yield();
  // A long yield may have gone to an unrelated thread, so then the caller has to announce itself
  // again.
  if (SystemClock().Now() - start < IdleStrategy::kLongestUsefulYield) OnCallerPolls();
}

}  // namespace darpc::internal
