#pragma once

#include "absl/functional/function_ref.h"
#include "darpc/internal/mutex.h"
#include "src/base/clock.h"
#include "src/base/list.h"

namespace darpc::internal {

// What a thread waits for. Other threads evaluate it too, so it may read only atomics.
using Condition = absl::FunctionRef<bool()>;

// Threads that sleep until a condition holds, each woken only for its own. This is how a thread
// sleeps when it has no descriptor to watch; `SleepOn` is for a thread that has. The owner's mutex
// guards the queue.
class WaitQueue {
 public:
  bool empty() const { return sleepers_.empty(); }

  // Releases `mutex` while it sleeps. It may also return for no reason.
  void Wait(Mutex& mutex, Condition done, TimePoint deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Wakes each thread whose condition holds, and with `and_one_more` also the oldest of the others.
  void WakeSatisfied(bool and_one_more = false);

 private:
  struct Sleeper;

  List<Sleeper> sleepers_;
};

}  // namespace darpc::internal
