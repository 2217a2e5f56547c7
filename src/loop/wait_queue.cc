#include "src/loop/wait_queue.h"

#include <semaphore.h>

#include <utility>

namespace darpc::internal {

// It is on the sleeping thread's stack. That thread takes the mutex before it leaves, so the
// semaphore outlives each post.
struct WaitQueue::Sleeper : ListNode {
  explicit Sleeper(Condition condition) : done(condition) { sem_init(&woken, 0, 0); }
  ~Sleeper() { sem_destroy(&woken); }

  const Condition done;
  sem_t woken = {};
};

void WaitQueue::Wait(Mutex& mutex, Condition done, TimePoint deadline) {
  if (done() || deadline == TimePoint::min()) return;
  Sleeper self(done);
  sleepers_.PushBack(self);
  mutex.unlock();
  if (deadline == kNever) {
    sem_wait(&self.woken);
  } else {
    const timespec until = absl::ToTimespec(absl::FromChrono(deadline.time_since_epoch()));
    sem_clockwait(&self.woken, CLOCK_MONOTONIC, &until);
  }
  mutex.lock();
}

void WaitQueue::WakeSatisfied(bool and_one_more) {
  sleepers_.ForEach([&](Sleeper& sleeper) {
    if (sleeper.done() || std::exchange(and_one_more, false)) {
      sleeper.Unlink();
      sem_post(&sleeper.woken);
    }
  });
}

}  // namespace darpc::internal
