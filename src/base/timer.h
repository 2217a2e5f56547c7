#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "src/base/clock.h"
#include "src/base/closure.h"

namespace darpc::internal {

class TimerQueue;

// Runs its task at a set time. Only the thread that runs its queue may use it. The task may set the
// timer again, or destroy it as its last act.
class Timer {
 public:
  explicit Timer(Closure task) : task_(std::move(task)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { Stop(); }

  // Replaces any earlier setting.
  void Set(TimerQueue& queue, TimePoint when);

  void Stop() {
    if (is_set()) Remove();
  }

  bool is_set() const { return queue_ != nullptr; }
  TimePoint when() const { return when_; }

 private:
  friend class TimerQueue;

  void Remove();

  Closure task_;
  TimerQueue* queue_ = nullptr;
  size_t position_ = 0;
  TimePoint when_;
};

// One thread's timers, in a heap that allocates only to grow. It must outlive every set Timer.
class TimerQueue {
 public:
  TimePoint next() const { return heap_.empty() ? kNever : heap_.front()->when_; }

  // Runs the timers that are due, earliest first. Returns false if none was due.
  bool Expire(TimePoint now);

 private:
  friend class Timer;

  // Puts `timer` where it belongs, starting from the vacant `position`.
  void Sift(Timer& timer, size_t position);

  std::vector<Timer*> heap_;
};

}  // namespace darpc::internal
