#include "src/futures/waiter.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "src/futures/open_batches.h"
#include "src/loop/driver.h"
#include "src/loop/idle_strategy.h"

namespace darpc::internal {
namespace {

bool StepIfFree(Loop& loop) {
  const Loop::Hold hold(loop);
  return hold && loop.Step();
}

// Polls until `done` holds, `deadline` comes, or it is time to sleep. A single Loop is held
// throughout.
void Poll(std::span<const std::shared_ptr<Loop>> loops, Condition done, TimePoint deadline) {
  Duration spin_limit = Duration::zero();
  for (const auto& loop : loops) {
    spin_limit = std::max(spin_limit, loop->driver().spin_limit());
    loop->driver().OnCallerPolls();
  }
  for (IdleStrategy idle(spin_limit);;) {
    if (loops.size() == 1 && loops.front()->driver().PollIfFree(done, deadline)) return;
    bool worked = false;
    for (const auto& loop : loops) worked |= StepIfFree(*loop);
    if (done()) return;
    const TimePoint now = SystemClock().Now();
    if (now >= deadline) return;
    if (worked) {
      idle.Reset();
    } else if (!idle.KeepSpinning(now)) {
      return;
    }
  }
}

}  // namespace

bool AddNeed(std::vector<std::shared_ptr<Loop>>& needs, const std::shared_ptr<Loop>& loop) {
  if (std::ranges::find(needs, loop) != needs.end()) return false;
  std::erase_if(needs, [](const std::shared_ptr<Loop>& old) { return old->stopped(); });
  needs.push_back(loop);
  return true;
}

void Waiter::Need(const std::shared_ptr<Loop>& loop) {
  MutexLock lock(mutex_);
  if (!AddNeed(needs_, loop)) return;
  ++needs_version_;
  lock.Unlock();
  Wake();
}

void Waiter::Wake() {
  const MutexLock lock(mutex_);
  sleepers_.WakeSatisfied();
  for (const EventFd* event : events_) event->Notify();
  for (Loop* loop : awaited_loops_) {
    if (!loop->IsHeldByThisThread()) loop->PostRegardless([] {});
  }
}

bool Waiter::Await(Condition done, absl::Duration timeout) {
  SendBatches();
  if (Loop::Current() != nullptr) return done();
  const TimePoint deadline = DeadlineIn(timeout, SystemClock());
  while (!done()) {
    MutexLock lock(mutex_);
    const absl::InlinedVector<std::shared_ptr<Loop>, 4> loops(needs_.begin(), needs_.end());
    const uint64_t version = needs_version_;
    lock.Unlock();

    const auto awake = [&] { return done() || version != needs_version_; };
    if (loops.size() == 1 && loops.front()->driver().is_shared()) {
      AwaitOnLoop(*loops.front(), awake, deadline);
    } else {
      Poll(loops, awake, deadline);
    }
    if (done()) return true;
    if (SystemClock().Now() >= deadline) return false;
    if (!awake()) Sleep(loops, awake, deadline);
    for (const std::shared_ptr<Loop>& loop : loops) {
      if (!awake()) loop->StandIn();
    }
  }
  return true;
}

// The thread sleeps as the holder, as it does for one call. Being woken by the backup poller would
// cost a second context switch, and then a wait for the Loop that the backup poller holds.
void Waiter::AwaitOnLoop(Loop& loop, Condition awake, TimePoint deadline) {
  MutexLock lock(mutex_);
  awaited_loops_.push_back(&loop);
  lock.Unlock();
  loop.driver().OnCallerPolls();
  loop.driver().Await(awake, deadline);
  lock.Lock();
  awaited_loops_.erase(std::ranges::find(awaited_loops_, &loop));
}

void Waiter::Sleep(std::span<const std::shared_ptr<Loop>> loops, Condition awake,
                   TimePoint deadline) {
  absl::InlinedVector<int, 4> fds;
  Duration longest = Duration::max();
  for (const std::shared_ptr<Loop>& loop : loops) {
    const Driver::SleepTerms terms = loop->driver().OnCallerSleeps();
    if (terms.watch_fd >= 0) fds.push_back(terms.watch_fd);
    longest = std::min(longest, terms.retry_after);
  }
  const absl::StatusOr<EventFd> event = fds.empty() ? absl::StatusOr<EventFd>() : EventFd::Create();
  if (!fds.empty() && !event.ok()) longest = Driver::kShortestPark;
  deadline = std::min(deadline, After(SystemClock().Now(), longest));

  MutexLock lock(mutex_);
  if (!event.ok()) return sleepers_.Wait(mutex_, awake, deadline);
  if (awake()) return;
  events_.push_back(&*event);
  lock.Unlock();
  SleepOn(*event, fds, deadline);
  lock.Lock();
  std::erase(events_, &*event);
}

}  // namespace darpc::internal
