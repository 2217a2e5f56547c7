#include "src/loop/driver.h"

#include <algorithm>

#include "src/base/thread.h"
#include "src/loop/idle_strategy.h"

namespace darpc::internal {

Driver::Driver(Loop& loop, const PollOptions& options)
    : loop_(loop), spin_limit_(IdleStrategy::SpinLimit(options)) {}

bool Driver::Await(Condition done, TimePoint deadline) {
  IdleStrategy idle(spin_limit_);
  for (unsigned polls = 0;; ++polls) {
    if (const Loop::Hold hold(loop_); hold)
      return done() || PollUntil(done, deadline, WhenIdle::kSleep);
    if (done()) return true;
    if (loop_.inherited()) return false;
    if (polls % IdleStrategy::kPollsPerClockRead != 0 && !IdleStrategy::shares_cpu()) {
      CpuRelax();
      continue;
    }
    const TimePoint now = SystemClock().Now();
    if (now >= deadline) return false;
    if (!idle.KeepSpinning(now)) loop_.lock().Park(done, deadline);
  }
}

bool Driver::PollIfFree(Condition done, TimePoint deadline) {
  const Loop::Hold hold(loop_);
  if (hold) PollUntil(done, deadline, WhenIdle::kReturn);
  return static_cast<bool>(hold);
}

bool Driver::PollUntil(Condition done, TimePoint deadline, WhenIdle when_idle) {
  Loop& loop = loop_;
  IdleStrategy idle(spin_limit_);
  for (;;) {
    const bool worked = loop.Poll();
    // Reading the clock would delay a caller whose reply has just come, so that happens only often
    // enough for the timers.
    if (++polls_ % IdleStrategy::kPollsPerClockRead != 0) {
      if (done()) return true;
      const bool spins = spin_limit_ != Duration::zero() && !IdleStrategy::shares_cpu();
      if (!worked && spins && deadline > loop.system_time()) continue;
    }
    const bool expired = loop.Tick();
    if (done()) return true;
    const TimePoint now = loop.system_time();
    if (now >= deadline) return false;
    if (worked || expired) {
      idle.Reset();
    } else if (!idle.KeepSpinning(now)) {
      if (when_idle == WhenIdle::kReturn) return false;
      if (loop.Arm()) SleepAsHolder(deadline);
    }
  }
}

void Driver::SleepAsHolder(TimePoint deadline) {
  LoopLock& lock = loop_.lock();
  if (lock.BeginSleep())
    SleepOn(lock.holder_event(), {loop_.fd()}, std::min(deadline, loop_.wake_up_time()));
  lock.EndSleep();
  loop_.OnWakeUp();
}

}  // namespace darpc::internal
