#include "src/loop/loop_lock.h"

namespace darpc::internal {

LoopLock::LoopLock(EventFd holder_bell, std::optional<EventFd> keeper_bell)
    : holder_bell_(std::move(holder_bell)),
      keeper_bell_(std::move(keeper_bell)),
      state_(keeper_bell_.has_value() ? 0 : uint32_t{kHeld}) {}

bool LoopLock::Post(Closure&& task) {
  const std::lock_guard lock(mutex_);
  if (!closed_) Push(std::move(task));
  return !closed_;
}

void LoopLock::PostRegardless(Closure&& task) {
  const std::lock_guard lock(mutex_);
  Push(std::move(task));
}

// All under the lock: once the task has run, this object may be gone.
void LoopLock::Push(Closure&& task) {
  inbox_.push_back(std::move(task));
  if (inbox_.size() > 1) return;  // The first task's poster has raised the alarm.
  const uint32_t state = state_.fetch_or(kMail);
  if ((state & kHolderAsleep) != 0) holder_bell_.Notify();
  if ((state & kHeld) == 0) CallKeeper();
}

void LoopLock::SwapMail(std::vector<Closure>& empty) {
  const std::lock_guard lock(mutex_);
  inbox_.swap(empty);
  state_.fetch_and(~kMail);
}

void LoopLock::CloseInbox() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

void LoopLock::Park(Condition done, TimePoint deadline) {
  Parked self(done);
  std::unique_lock lock(mutex_);
  parked_.PushBack(self);
  if ((state_.fetch_or(kParked) & kHeld) != 0 && !done()) {
    const auto chosen = [&] { return !self.linked(); };
    if (deadline == kNever) {
      self.woken.wait(lock, chosen);
    } else {
      self.woken.wait_until(lock, deadline, chosen);
    }
  }
  self.Unlink();
  if (parked_.empty()) state_.fetch_and(~kParked);
}

void LoopLock::WakeParked(bool and_a_successor) {
  const std::lock_guard lock(mutex_);
  parked_.ForEach([&](Parked& parked) {
    if (parked.done() || std::exchange(and_a_successor, false)) {
      parked.Unlink();
      parked.woken.notify_one();
    }
  });
}

void LoopLock::Sleep(int fd, TimePoint deadline) {
  const uint32_t state = state_.fetch_or(kHolderAsleep);
  if ((state & kParked) != 0) WakeParked(/*and_a_successor=*/false);
  if ((state & kMail) == 0) SleepOn(holder_bell_, fd, deadline);
  state_.fetch_and(~kHolderAsleep);
}

void LoopLock::DropSlow(bool urgent, uint32_t keeper_flag) {
  uint32_t state = state_.load(std::memory_order_relaxed);
  while (!state_.compare_exchange_weak(state, (state & ~(kHeld | kKeeperAsleep)) | keeper_flag)) {
  }
  if ((state & kParked) != 0) WakeParked(/*and_a_successor=*/true);
  if (urgent || (state & kMail) != 0) CallKeeper();
  // What the sleeping keeper counts on, armed Clusters and the next timer, may have changed.
  if ((state & kKeeperAsleep) != 0 && keeper_flag == 0) keeper_bell_->Notify();
}

void LoopLock::CallKeeper() {
  if (keeper_bell_.has_value() && (state_.fetch_or(kKeeperCalled) & kKeeperCalled) == 0) {
    keeper_bell_->Notify();
  }
}

}  // namespace darpc::internal
