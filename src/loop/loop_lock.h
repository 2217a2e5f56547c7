#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "darpc/internal/mutex.h"
#include "src/base/closure.h"
#include "src/base/fd.h"
#include "src/base/limits.h"
#include "src/loop/wait_queue.h"

namespace darpc::internal {

// The right to run a Loop, with the inbox through which other threads reach the thread that holds
// that right.
//
// One atomic word says whether the lock is held and what needs attention. Every thread changes the
// word with a read-modify-write before it sleeps or unlocks, so of any two threads, one sees the
// other's change. No posted task is therefore overlooked, and no waiter is left without a holder.
// Without contention, locking and unlocking cost one atomic instruction each.
class LoopLock {
 public:
  // `driver_event` tells the driver that a free Loop has work. Without it, the lock starts out
  // held, on behalf of the one thread that will keep it.
  LoopLock(EventFd holder_event, std::optional<EventFd> driver_event);

  // These are for any thread.

  bool borrowable() const { return driver_event_.has_value(); }

  [[gnu::always_inline]] bool TryLock() {
    return !held() && (state_.fetch_or(kHeld, std::memory_order_acquire) & kHeld) == 0;
  }

  // Returns false, and leaves `task` as it was, once the inbox is closed.
  bool Post(Closure&& task);

  // Posts even to a closed inbox.
  void PostRegardless(Closure&& task);

  bool held() const { return (state_.load(std::memory_order_relaxed) & kHeld) != 0; }
  bool has_parked() const { return (state_.load(std::memory_order_relaxed) & kParked) != 0; }

  // Asks the driver to run the Loop.
  void WakeDriver();

  // Sleeps until `done` holds, the lock may be free, or `deadline` comes. The thread must then try
  // the lock before it leaves, since the last holder may have chosen it as the next.
  void Park(Condition done, TimePoint deadline);

  // These are for the holder.

  bool has_posted() const { return (state_.load(std::memory_order_relaxed) & kPosted) != 0; }
  void TakePosted(std::vector<Closure>& empty);
  void CloseInbox();

  // Wakes the parked threads whose conditions hold. Returns false if this thread sees none parked.
  bool WakeParked() {
    if (!has_parked()) return false;
    WakeParkedSlow(/*and_next_holder=*/false);
    return true;
  }

  // From `BeginSleep` to `EndSleep`, a post signals `holder_event`. The former returns false if a
  // task has been posted already.
  bool BeginSleep();
  void EndSleep() { state_.fetch_and(~kHolderAsleep); }
  const EventFd& holder_event() const { return holder_event_; }

  // Unlocks only if no task is posted and no thread has to be told.
  bool TryUnlockQuietly() {
    uint32_t plain = kHeld;
    return state_.compare_exchange_strong(plain, 0, std::memory_order_release,
                                          std::memory_order_relaxed);
  }

  // `needs_polling` wakes the driver, since somebody has to go on running the Loop.
  void Unlock(bool needs_polling) { UnlockSlow(needs_polling, 0); }

  // Passes the lock to the driver's thread without unlocking, so that no other thread gets it
  // first.
  void HandOverToDriver();

  // These are for the driver of a borrowable Loop.

  // Returns true, once, if the lock has been handed over.
  bool TakeHandOver() { return (state_.fetch_and(~kHandedOver) & kHandedOver) != 0; }

  // Unlocks so that the next holder signals `driver_event` when it unlocks in turn.
  void UnlockForDriverSleep() { UnlockSlow(false, kDriverAsleep); }
  bool unused_since_driver_slept() const {
    return (state_.load() & ~kDriverRequested) == kDriverAsleep;
  }

  // Returns whether `WakeDriver` has been called since the last time.
  bool TakeDriverRequest() { return (state_.fetch_and(~kDriverRequested) & kDriverRequested) != 0; }

  const EventFd& driver_event() const { return *driver_event_; }

 private:
  enum Flag : uint32_t {
    kHeld = 1 << 0,
    kPosted = 1 << 1,
    kParked = 1 << 2,
    kHolderAsleep = 1 << 3,
    kDriverAsleep = 1 << 4,
    kDriverRequested = 1 << 5,
    kHandedOver = 1 << 6,
  };

  void UnlockSlow(bool needs_polling, uint32_t driver_flag);
  void WakeParkedSlow(bool and_next_holder);
  void Push(Closure&& task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const EventFd holder_event_;
  const std::optional<EventFd> driver_event_;
  alignas(kCacheLine) std::atomic<uint32_t> state_;

  Mutex mutex_;
  std::vector<Closure> inbox_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  WaitQueue parked_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace darpc::internal
