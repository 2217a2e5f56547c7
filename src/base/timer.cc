#include "src/base/timer.h"

namespace darpc::internal {

void Timer::Set(TimerQueue& queue, TimePoint when) {
  Stop();
  queue_ = &queue;
  queue.heap_.Push(*this, when);
}

void Timer::Remove() { queue_->heap_.Remove(*this); }

bool TimerQueue::Expire(TimePoint now) {
  const bool any = next() <= now;
  while (next() <= now) {
    Timer& timer = heap_.top();
    timer.Remove();
    timer.task_();
  }
  return any;
}

}  // namespace darpc::internal
