#include "src/base/timer.h"

namespace darpc::internal {

void Timer::Set(TimerQueue& queue, TimePoint when) {
  Stop();
  queue_ = &queue;
  when_ = when;
  queue.heap_.push_back(this);
  queue.Sift(*this, queue.heap_.size() - 1);
}

void Timer::Remove() {
  TimerQueue& queue = *std::exchange(queue_, nullptr);
  Timer& last = *queue.heap_.back();
  queue.heap_.pop_back();
  if (&last != this) queue.Sift(last, position_);
}

bool TimerQueue::Expire(TimePoint now) {
  const bool any = next() <= now;
  while (next() <= now) {
    Timer& timer = *heap_.front();
    timer.Remove();
    timer.task_();
  }
  return any;
}

void TimerQueue::Sift(Timer& timer, size_t position) {
  const auto fill_from = [&](size_t other) {
    heap_[position] = heap_[other];
    heap_[position]->position_ = position;
    position = other;
  };
  while (position > 0 && timer.when_ < heap_[(position - 1) / 2]->when_) {
    fill_from((position - 1) / 2);
  }
  for (size_t child = 2 * position + 1; child < heap_.size(); child = 2 * position + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1]->when_ < heap_[child]->when_) ++child;
    if (timer.when_ <= heap_[child]->when_) break;
    fill_from(child);
  }
  heap_[position] = &timer;
  timer.position_ = position;
}

}  // namespace darpc::internal
