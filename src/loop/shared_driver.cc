#include "src/loop/shared_driver.h"

#include <sched.h>

#include <algorithm>

#include "src/base/thread.h"
#include "src/loop/idle_strategy.h"

namespace darpc::internal {
namespace {

// A Loop that callers have left is taken over within twice the current doze.
constexpr Duration kShortestDoze = std::chrono::milliseconds(1);
constexpr Duration kLongestDoze = std::chrono::milliseconds(16);

}  // namespace

absl::Status BackupPoller::Start(std::shared_ptr<Loop> loop) {
  return StartDetachedThread("darpc-client",
                             [loop = std::move(loop)] { BackupPoller(loop).Run(); });
}

void BackupPoller::Run() {
  for (;;) {
    const bool needed = loop_->lock_.TakeKeeperCall() || loop_->lock_.untouched_since_keeper();
    if (!needed || !loop_->TryTake()) DozeUntilNeeded();
    Serve();
  }
}

// Returns as the holder.
void BackupPoller::DozeUntilNeeded() {
  for (Duration doze = kShortestDoze;; doze = std::min(2 * doze, kLongestDoze)) {
    const uint64_t ticks = loop_->ticks_.load(std::memory_order_relaxed);
    Sleep(-1, SystemClock().Now() + doze);
    const bool deserted = loop_->ticks_.load(std::memory_order_relaxed) == ticks;
    if ((loop_->lock_.TakeKeeperCall() || deserted) && loop_->TryTake()) return;
  }
}

// Does what is pending, lets go, and sleeps until there may be more.
void BackupPoller::Serve() {
  Loop& loop = *loop_;
  loop.Step();
  if (loop.urgent()) loop.Drive([&] { return !loop.urgent(); }, kNever, Loop::WhenIdle::kReturn);

  const TimePoint wake_up = loop.Arm() ? loop.timers_.next() : TimePoint::min();
  Loop::current_ = nullptr;
  loop.lock_.DropForKeeperSleep();
  Sleep(loop.epoll_.get(), wake_up);
}

// A thread that starts a coroutine calls the BackupPoller, since it may never wait for it. If it is
// one that does, the BackupPoller must not wake up in its place: each step would cost two switches.
void BackupPoller::Sleep(int fd, TimePoint deadline) {
  SleepOn(loop_->lock_.keeper_bell(), fd, deadline);
  int cpu = sched_getcpu();
  if (!loop_->poller_cpu_.compare_exchange_strong(cpu, Loop::kNoCpu)) return;
  const TimePoint start = SystemClock().Now();
  sched_yield();
  // After a long yield it is for the poller to show that the time went to it.
  if (SystemClock().Now() - start < IdleStrategy::kLongestUsefulYield) loop_->NotePoller();
}

}  // namespace darpc::internal
