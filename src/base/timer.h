#pragma once

#include <utility>

#include "src/base/clock.h"
#include "src/base/closure.h"
#include "src/base/time_heap.h"

namespace darpc::internal {

class TimerQueue;

// Runs its task at a set time. Only the thread that runs its queue may use it. The task may set the
// timer again, or destroy it as its last act.
class Timer : public TimeHeapNode {
 public:
  explicit Timer(Closure task) : task_(std::move(task)) {}
  ~Timer() { Stop(); }

  // Replaces any earlier setting.
  void Set(TimerQueue& queue, TimePoint when);

  void Stop() {
    if (is_set()) Remove();
  }

  bool is_set() const { return in_heap(); }
  TimePoint when() const { return key(); }

 private:
  friend class TimerQueue;

  void Remove();

  Closure task_;
  TimerQueue* queue_ = nullptr;
};

// One thread's timers. It must outlive every set Timer.
class TimerQueue {
 public:
  TimePoint next() const { return heap_.empty() ? kNever : heap_.top().when(); }

  // Runs the timers that are due, earliest first. Returns false if none was due.
  bool Expire(TimePoint now);

 private:
  friend class Timer;

  TimeHeap<Timer> heap_;
};

}  // namespace darpc::internal
