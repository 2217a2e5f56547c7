#include "src/futures/waiter.h"

#include <poll.h>

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "src/client/batch.h"
#include "src/loop/idle_strategy.h"

namespace darpc::internal {
namespace {

// The longest sleep of a thread that cannot count on being woken.
constexpr Duration kNap = std::chrono::milliseconds(1);

bool StepIfFree(Loop& loop) {
  const Loop::Hold hold(loop);
  return hold && loop.Step();
}

// Until `done`, until `deadline`, or until it is time to sleep. It keeps a Loop that is the only
// one.
void Poll(std::span<const std::shared_ptr<Loop>> loops, Condition done, TimePoint deadline) {
  Duration spin_limit = Duration::zero();
  for (const auto& loop : loops) {
    spin_limit = std::max(spin_limit, loop->spin_limit());
    if (loop->kind() == Loop::Kind::kShared) loop->NotePoller();
  }
  for (IdleStrategy patience(spin_limit);;) {
    if (loops.size() == 1 && loops.front()->PollIfFree(done, deadline)) return;
    bool worked = false;
    for (const auto& loop : loops) worked |= StepIfFree(*loop);
    if (done()) return;
    const TimePoint now = SystemClock().Now();
    if (now >= deadline) return;
    if (worked) {
      patience.Renew();
    } else if (!patience.KeepSpinning(now)) {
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
  std::unique_lock lock(mutex_);
  if (!AddNeed(needs_, loop)) return;
  ++version_;
  lock.unlock();
  Wake();
}

void Waiter::Wake() {
  const std::lock_guard lock(mutex_);
  woken_.notify_all();
  for (const EventFd* bell : bells_) bell->Notify();
  for (Loop* host : hosts_) {
    if (!host->IsHeldByThisThread()) host->PostRegardless([] {});
  }
}

bool Waiter::Await(Condition done, absl::Duration timeout) {
  SendBatches();
  if (Loop::Current() != nullptr) return done();
  const TimePoint deadline = DeadlineIn(timeout, SystemClock());
  while (!done()) {
    std::unique_lock lock(mutex_);
    const absl::InlinedVector<std::shared_ptr<Loop>, 4> loops(needs_.begin(), needs_.end());
    const uint64_t version = version_;
    lock.unlock();

    const auto awake = [&] { return done() || version != version_; };
    if (loops.size() == 1 && loops.front()->kind() == Loop::Kind::kShared) {
      AwaitIn(*loops.front(), awake, deadline);
    } else {
      Poll(loops, awake, deadline);
    }
    if (done()) return true;
    if (SystemClock().Now() >= deadline) return false;
    if (!awake()) Sleep(loops, awake, deadline);
  }
  return true;
}

// As for one call, so that it sleeps as the holder. To be woken by the BackupPoller would cost a
// second switch, and then leave it waiting for a Loop that the BackupPoller holds.
void Waiter::AwaitIn(Loop& loop, Condition awake, TimePoint deadline) {
  std::unique_lock lock(mutex_);
  hosts_.push_back(&loop);
  lock.unlock();
  loop.NotePoller();
  loop.Await(awake, deadline);
  lock.lock();
  hosts_.erase(std::ranges::find(hosts_, &loop));
}

// Leaves each Loop that has a thread to it, and watches the others.
void Waiter::Sleep(Loops loops, Condition awake, TimePoint deadline) {
  std::vector<int> lookouts;
  for (const std::shared_ptr<Loop>& loop : loops) {
    if (loop->kind() == Loop::Kind::kShared) loop->CallKeeper();
    if (loop->kind() != Loop::Kind::kPassive || loop->stopped()) continue;
    if (loop->Visit(/*arm=*/true) == Loop::Visited::kTaken) {
      deadline = std::min(deadline, SystemClock().Now() + kNap);
    } else {
      lookouts.push_back(loop->lookout_fd());
    }
  }

  if (!lookouts.empty()) return SleepOnLookouts(lookouts, awake, deadline);
  std::unique_lock lock(mutex_);
  if (deadline == kNever) return woken_.wait(lock, awake);
  woken_.wait_until(lock, deadline, awake);
}

void Waiter::SleepOnLookouts(const std::vector<int>& lookouts, Condition awake,
                             TimePoint deadline) {
  std::vector<pollfd> fds;
  fds.reserve(lookouts.size() + 1);
  for (const int fd : lookouts) fds.push_back({fd, POLLIN, 0});

  const absl::StatusOr<EventFd> bell = EventFd::Create();
  std::unique_lock lock(mutex_);
  if (awake()) return;
  if (bell.ok()) {
    bells_.push_back(&*bell);
    fds.push_back({bell->fd(), POLLIN, 0});
  } else {
    deadline = std::min(deadline, SystemClock().Now() + kNap);
  }
  lock.unlock();

  const timespec timeout = absl::ToTimespec(
      absl::FromChrono(std::max(deadline - SystemClock().Now(), Duration::zero())));
  ppoll(fds.data(), fds.size(), deadline != kNever ? &timeout : nullptr, nullptr);

  lock.lock();
  if (bell.ok()) std::erase(bells_, &*bell);
}

}  // namespace darpc::internal
