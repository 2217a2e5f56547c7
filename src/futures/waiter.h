#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/time/time.h"
#include "src/base/fd.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// Adds `loop` unless it is there, and forgets those that have stopped. True if it was new.
bool AddNeed(std::vector<std::shared_ptr<Loop>>& needs, const std::shared_ptr<Loop>& loop);

// Lets threads wait for something that hangs on any number of Loops, or on none, and has them poll
// those Loops meanwhile. For any thread.
class Waiter {
 public:
  void Need(const std::shared_ptr<Loop>& loop);

  // To be called after each change that may fulfil a condition.
  void Wake();

  // False if `timeout` passes first, and at once on a thread that holds a Loop.
  bool Await(Condition done, absl::Duration timeout);

 private:
  using Loops = std::span<const std::shared_ptr<Loop>>;

  void AwaitIn(Loop& loop, Condition awake, TimePoint deadline);
  void Sleep(Loops loops, Condition awake, TimePoint deadline);
  void SleepOnLookouts(const std::vector<int>& lookouts, Condition awake, TimePoint deadline);

  std::mutex mutex_;
  std::condition_variable woken_;
  std::vector<const EventFd*> bells_;  // Of the threads that sleep on descriptors.
  std::vector<Loop*> hosts_;           // Of those that wait in a Loop, once for each.
  std::vector<std::shared_ptr<Loop>> needs_;
  std::atomic<uint64_t> version_ = 0;  // Of `needs_`.
};

}  // namespace darpc::internal
