// Chooses the thread on which the application's callbacks and coroutines run.
#pragma once

#include <memory>

#include "src/base/log.h"
#include "src/loop/driver.h"

namespace darpc::internal {

// The Loop on which a callback or coroutine that this thread starts now has to run, or null for
// any. A shared Loop binds nothing, since any thread may be running it.
inline std::shared_ptr<Loop> CallbackLoop() {
  Loop* const here = Loop::Current();
  return here != nullptr && !here->driver().is_shared() ? here->shared_from_this() : nullptr;
}

// Puts `code` in the ready queue of `loop`. Returns false if the Loop has stopped.
template <typename Code>
bool ScheduleOn(Loop& loop, const Code& code) {
  if (!loop.IsHeldByThisThread()) return loop.Post([code] { Loop::Current()->Schedule(code); });
  loop.Schedule(code);
  return true;
}

// Runs `task` now. When each of a long chain of coroutines completes the next, that would overflow
// the stack, so beyond a certain depth the outermost call runs the task instead.
void RunOffLoop(Closure task);

// Has `code` run on `target`. If that is null or has stopped, it runs on the Loop that this thread
// holds, or at once if this thread holds none.
template <typename Code>
void Dispatch(const std::shared_ptr<Loop>& target, const Code& code) {
  if (target != nullptr && ScheduleOn(*target, code)) return;
  if (Loop* const here = Loop::Current()) return here->Schedule(code);
  RunOffLoop(code);
}

}  // namespace darpc::internal
