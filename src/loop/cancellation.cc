#include "src/loop/cancellation.h"

#include <algorithm>
#include <vector>

namespace darpc::internal {

void Cancellation::Add(Listener& listener, Loop& loop) {
  listener.loop_ = &loop;
  MutexLock lock(mutex_);
  listeners_.PushBack(listener);
  if (!cancelled_) return;
  lock.Unlock();
  NotifyOn(loop);
}

void Cancellation::Remove(Listener& listener) {
  const MutexLock lock(mutex_);
  listener.Unlink();
}

void Cancellation::Cancel() {
  std::vector<std::shared_ptr<Loop>> loops;
  {
    const MutexLock lock(mutex_);
    cancelled_ = true;
    listeners_.ForEach([&](const Listener& listener) {
      std::shared_ptr<Loop> loop = listener.loop_->shared_from_this();
      if (std::ranges::find(loops, loop) == loops.end()) loops.push_back(std::move(loop));
    });
  }
  for (const std::shared_ptr<Loop>& loop : loops) NotifyOn(*loop);
}

void Cancellation::NotifyOn(Loop& loop) {
  loop.Submit([self = shared_from_this(), &loop] {
    List<Listener> here;
    {
      const MutexLock lock(self->mutex_);
      self->listeners_.ForEach([&](Listener& listener) {
        if (listener.loop_ != &loop) return;
        listener.Unlink();
        here.PushBack(listener);
      });
    }
    while (!here.empty()) here.PopFront().on_cancel_();
  });
}

}  // namespace darpc::internal
