#include "src/loop/driver.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "src/base/thread.h"

namespace darpc::internal {

Driver::Driver(Loop& loop, const PollOptions& options)
    : loop_(loop), spin_limit_(IdleStrategy::SpinLimit(options)) {}

// Polls until there is work or it is time to tick. Returns true if `done` holds and no tick is due.
// Reading the clock would delay a caller whose reply has just come, so that happens only often
// enough for the timers.
[[gnu::always_inline]] inline bool Driver::PollOnce(Condition done, TimePoint deadline,
                                                    bool& worked) {
  const bool spins = spin_limit_ != Duration::zero() && !IdleStrategy::shares_cpu() &&
                     (deadline == kNever || deadline > loop_.system_time());
  worked = loop_.Poll(polls_until_tick_, spins);
  if (polls_until_tick_ > 0) return done();
  polls_until_tick_ = polls_per_tick_;
  return false;
}

bool Driver::Await(Condition done, TimePoint deadline) {
  if (const Loop::Hold hold(loop_); hold) {
    bool worked = false;
    if (done() || PollOnce(done, deadline, worked) ||
        PollOn(done, deadline, WhenIdle::kSleep, worked))
      return true;
    if (deadline <= loop_.system_time()) return false;
  }
  return AwaitHolder(done, deadline);
}

[[gnu::noinline]] bool Driver::AwaitHolder(Condition done, TimePoint deadline) {
  std::optional<IdleStrategy> idle;
  bool may_spin = true;
  for (Duration pause = kShortestPark;;) {
    if (done()) return true;
    if (loop_.inherited()) return false;
    const TimePoint now = SystemClock().Now();
    if (now >= deadline) return false;

    const TimePoint until = std::min(deadline, now + pause);
    if (!idle.has_value()) idle.emplace(spin_limit_);
    may_spin = may_spin && SpinBesideHolder(done, until, *idle);
    if (!may_spin) loop_.lock().Park(done, until);
    if (!done() && SystemClock().Now() >= now + pause) {
      pause = loop_.StandIn() ? kShortestPark : std::min(2 * pause, kLongestPark);
    }
    if (const Loop::Hold hold(loop_); hold) {
      if (done() || PollUntil(done, deadline, WhenIdle::kSleep)) return true;
      if (deadline <= loop_.system_time()) return false;
    }
  }
}

// Spins until `done` holds, the Loop is free or `deadline` comes, and returns false if it is time
// to sleep instead. Threads that spin take CPUs from the holder and from each other, so only a few
// may.
bool Driver::SpinBesideHolder(Condition done, TimePoint deadline, IdleStrategy& idle) {
  static const int kMostSpinning = std::max(static_cast<int>(AllowedCpus().size()) / 2, 1);
  static constinit std::atomic<int> spinning = 0;
  const LoopLock& lock = loop_.lock();
  const absl::Cleanup leave = [] { --spinning; };
  const bool crowded = ++spinning > kMostSpinning || lock.has_parked();
  if (crowded && spin_limit_ != Duration::max()) return false;

  for (unsigned polls = 0; !done() && lock.held(); ++polls) {
    if (polls % IdleStrategy::kPollsPerClockRead != 0 && !IdleStrategy::shares_cpu()) {
      CpuRelax();
      continue;
    }
    const TimePoint now = SystemClock().Now();
    if (now >= deadline) break;
    if (!idle.KeepSpinning(now)) return false;
  }
  return true;
}

bool Driver::PollIfFree(Condition done, TimePoint deadline) {
  const Loop::Hold hold(loop_);
  if (hold) PollUntil(done, deadline, WhenIdle::kReturn);
  return static_cast<bool>(hold);
}

bool Driver::PollUntil(Condition done, TimePoint deadline, WhenIdle when_idle) {
  bool worked = false;
  return PollOnce(done, deadline, worked) || PollOn(done, deadline, when_idle, worked);
}

// Goes on from a `PollOnce` that returned false.
[[gnu::noinline]] bool Driver::PollOn(Condition done, TimePoint deadline, WhenIdle when_idle,
                                      bool worked) {
  Loop& loop = loop_;
  IdleStrategy idle(spin_limit_, loop.time_sliced() ? IdleStrategy::Spin::kAlways
                                                    : IdleStrategy::Spin::kWhileItPays);
  do {
    const TimePoint before = loop.recent_time();
    const bool expired = loop.Tick();
    if (!worked) AdaptTicks(loop.recent_time() - before);
    if (done()) return true;
    const TimePoint now = loop.system_time();
    if (now >= deadline || loop.has_deferred_callbacks()) return false;
    if (worked || expired) {
      idle.Reset();
    } else if (!ExpectsWork() || !idle.KeepSpinning(now)) {
      if (when_idle == WhenIdle::kReturn) return false;
      if (loop.Arm()) SleepAsHolder(deadline);
    }
  } while (!PollOnce(done, deadline, worked));
  return true;
}

// Nothing that arrives during a tick is seen, and a tick takes as long as dozens of polls of
// memory. A poll that is a system call takes longer than a tick.
void Driver::AdaptTicks(Duration idle_interval) {
  constexpr Duration kTickInterval = std::chrono::microseconds(1);
  constexpr unsigned kMostPollsPerTick = 512;
  if (idle_interval < kTickInterval) {
    polls_per_tick_ = std::min(2 * polls_per_tick_, kMostPollsPerTick);
  } else if (idle_interval > 4 * kTickInterval) {
    polls_per_tick_ = std::max(polls_per_tick_ / 2, IdleStrategy::kPollsPerClockRead);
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
