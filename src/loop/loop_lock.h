#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "src/base/clock.h"
#include "src/base/closure.h"
#include "src/base/fd.h"
#include "src/base/limits.h"
#include "src/base/list.h"

namespace darpc::internal {

// What a thread waits for. Other threads evaluate it too, so it may touch only atomics.
using Condition = absl::FunctionRef<bool()>;

// The right to run a Loop, and the ways in which those who lack it reach the one who has it.
//
// One word says whether it is held and what needs attention. Every party changes that word with a
// read-modify-write before it sleeps or leaves, so of any two, one sees the other: nothing posted
// is stranded, and no waiter is left without a holder. Taking and dropping a baton that nobody else
// wants costs one atomic instruction each.
class LoopLock {
 public:
  // `keeper_bell` wakes whoever looks after a free Loop. Without one, the baton is held from the
  // start, for the thread that will keep it.
  LoopLock(EventFd holder_bell, std::optional<EventFd> keeper_bell);

  // For any thread.

  bool TryTake() {
    return (state_.load(std::memory_order_relaxed) & kHeld) == 0 &&
           (state_.fetch_or(kHeld, std::memory_order_acquire) & kHeld) == 0;
  }

  // False, with `task` left as it was, once the inbox is closed.
  bool Post(Closure&& task);

  // The same, even then.
  void PostRegardless(Closure&& task);

  void CallKeeper();

  // Sleeps until `done`, until the baton may be free, or until `deadline`. A thread that has parked
  // must try to take the baton before it leaves, since it may have been chosen to.
  void Park(Condition done, TimePoint deadline);

  // For the holder.

  bool has_mail() const { return (state_.load(std::memory_order_relaxed) & kMail) != 0; }
  void SwapMail(std::vector<Closure>& empty);
  void CloseInbox();

  // Wakes the parked threads whose conditions hold. False if none is parked, as far as this thread
  // can see yet.
  bool Announce() {
    if ((state_.load(std::memory_order_relaxed) & kParked) == 0) return false;
    WakeParked(/*and_a_successor=*/false);
    return true;
  }

  // Sleeps until something is posted, `fd` is readable, or `deadline` comes.
  void Sleep(int fd, TimePoint deadline);

  // `urgent` says that somebody has to go on polling.
  void Drop(bool urgent) {
    uint32_t plain = kHeld;
    if (urgent || !state_.compare_exchange_strong(plain, 0, std::memory_order_release,
                                                  std::memory_order_relaxed)) {
      DropSlow(urgent, 0);
    }
  }

  // For the keeper.

  // Drops the baton in such a way that the next holder rings the keeper's bell as it leaves.
  void DropForKeeperSleep() { DropSlow(false, kKeeperAsleep); }
  bool untouched_since_keeper() const { return state_.load() == kKeeperAsleep; }

  // Whether the keeper has been asked to take over since it last asked this.
  bool TakeKeeperCall() { return (state_.fetch_and(~kKeeperCalled) & kKeeperCalled) != 0; }
  const EventFd& keeper_bell() const { return *keeper_bell_; }

 private:
  enum Flag : uint32_t {
    kHeld = 1 << 0,
    kMail = 1 << 1,
    kParked = 1 << 2,
    kHolderAsleep = 1 << 3,
    kKeeperAsleep = 1 << 4,
    kKeeperCalled = 1 << 5,
  };

  struct Parked : ListNode {
    explicit Parked(Condition condition) : done(condition) {}
    const Condition done;
    std::condition_variable woken;
  };

  void DropSlow(bool urgent, uint32_t keeper_flag);
  void WakeParked(bool and_a_successor);
  void Push(Closure&& task);

  const EventFd holder_bell_;
  const std::optional<EventFd> keeper_bell_;
  alignas(kCacheLine) std::atomic<uint32_t> state_;

  std::mutex mutex_;
  std::vector<Closure> inbox_;
  bool closed_ = false;
  List<Parked> parked_;
};

}  // namespace darpc::internal
