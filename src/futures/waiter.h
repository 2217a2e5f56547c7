#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/time/time.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// Adds `loop` unless it is listed, and removes the Loops that have stopped. Returns whether it was
// new.
bool AddNeed(std::vector<std::shared_ptr<Loop>>& needs, const std::shared_ptr<Loop>& loop);

// Lets threads wait for a condition that depends on any number of Loops, or on none, and has them
// poll those Loops meanwhile. Any thread may use it.
class Waiter {
 public:
  void Need(const std::shared_ptr<Loop>& loop);

  // Call this after each change that may make a condition hold.
  void Wake();

  // Returns false if `timeout` passes first. A thread that holds a Loop does not wait.
  bool Await(Condition done, absl::Duration timeout);

 private:
  void AwaitOnLoop(Loop& loop, Condition awake, TimePoint deadline);
  void Sleep(std::span<const std::shared_ptr<Loop>> loops, Condition awake, TimePoint deadline);

  Mutex mutex_;

  // A waiting thread is in one of these three: it watches no descriptor, it watches those of
  // passive Loops, or it waits in the driver of its one shared Loop.
  WaitQueue sleepers_ ABSL_GUARDED_BY(mutex_);
  std::vector<const EventFd*> events_ ABSL_GUARDED_BY(mutex_);
  std::vector<Loop*> awaited_loops_ ABSL_GUARDED_BY(mutex_);

  std::vector<std::shared_ptr<Loop>> needs_ ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> needs_version_ = 0;
};

}  // namespace darpc::internal
