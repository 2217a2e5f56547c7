#include "src/loop/loop_lock.h"

#include <utility>

namespace darpc::internal {

LoopLock::LoopLock(EventFd holder_event, std::optional<EventFd> driver_event)
    : holder_event_(std::move(holder_event)),
      driver_event_(std::move(driver_event)),
      state_(borrowable() ? 0 : uint32_t{kHeld}) {}

bool LoopLock::Post(Closure&& task) {
  const MutexLock lock(mutex_);
  if (!closed_) Push(std::move(task));
  return !closed_;
}

void LoopLock::PostRegardless(Closure&& task) {
  const MutexLock lock(mutex_);
  Push(std::move(task));
}

// The signals are sent under the mutex, because this object may be gone once the task has run.
void LoopLock::Push(Closure&& task) {
  inbox_.push_back(std::move(task));
  if (inbox_.size() > 1) return;  // The poster of the first task has sent them.
  const uint32_t state = state_.fetch_or(kPosted);
  if ((state & kHolderAsleep) != 0) holder_event_.Notify();
  if ((state & kHeld) == 0) WakeDriver();
}

void LoopLock::TakePosted(std::vector<Closure>& empty) {
  const MutexLock lock(mutex_);
  inbox_.swap(empty);
  state_.fetch_and(~kPosted);
}

void LoopLock::CloseInbox() {
  const MutexLock lock(mutex_);
  closed_ = true;
}

void LoopLock::Park(Condition done, TimePoint deadline) {
  const MutexLock lock(mutex_);
  if ((state_.fetch_or(kParked) & kHeld) != 0) parked_.Wait(mutex_, done, deadline);
  if (parked_.empty()) state_.fetch_and(~kParked);
}

void LoopLock::WakeParkedSlow(bool and_next_holder) {
  const MutexLock lock(mutex_);
  parked_.WakeSatisfied(and_next_holder);
}

bool LoopLock::BeginSleep() {
  const uint32_t state = state_.fetch_or(kHolderAsleep);
  if ((state & kParked) != 0) WakeParkedSlow(/*and_next_holder=*/false);
  return (state & kPosted) == 0;
}

void LoopLock::UnlockSlow(bool needs_polling, uint32_t driver_flag) {
  uint32_t state = state_.load(std::memory_order_relaxed);
  while (!state_.compare_exchange_weak(state, (state & ~(kHeld | kDriverAsleep)) | driver_flag)) {
  }
  if ((state & kParked) != 0) WakeParkedSlow(/*and_next_holder=*/true);
  if (needs_polling || (state & kPosted) != 0) WakeDriver();
  // A sleeping driver counts on armed Clusters and on the next timer, and both may have changed.
  if ((state & kDriverAsleep) != 0 && driver_flag == 0) driver_event_->Notify();
}

void LoopLock::HandOverToDriver() {
  state_.fetch_or(kHandedOver);
  driver_event_->Notify();
}

void LoopLock::WakeDriver() {
  if (borrowable() && (state_.fetch_or(kDriverRequested) & kDriverRequested) == 0)
    driver_event_->Notify();
}

}  // namespace darpc::internal
