// Where the application's callbacks and coroutines go on.
#pragma once

#include <memory>

#include "src/base/log.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// The Loop to which what this thread now starts has to return, if any. A shared Loop is nobody's
// home, since any thread may be running it.
inline std::shared_ptr<Loop> Home() {
  Loop* const here = Loop::Current();
  return here != nullptr && here->kind() != Loop::Kind::kShared ? here->shared_from_this()
                                                                : nullptr;
}

// Puts `code` in the ready queue of `loop`. False if that has stopped.
template <typename Code>
bool ScheduleOn(Loop& loop, const Code& code) {
  if (!loop.IsHeldByThisThread()) return loop.Post([code] { Loop::Current()->Schedule(code); });
  loop.Schedule(code);
  return true;
}

// Runs `task` now, unless many are running inside one another already, as when each of a long
// chain of coroutines completes the next. The outermost then runs it.
void RunOffLoop(Closure task);

// Has `code` run at `home`. Failing that it runs on the Loop that this thread holds, and with none,
// at once.
template <typename Code>
void Dispatch(const std::shared_ptr<Loop>& home, const Code& code) {
  if (home != nullptr && ScheduleOn(*home, code)) return;
  if (Loop* const here = Loop::Current()) return here->Schedule(code);
  RunOffLoop(code);
}

}  // namespace darpc::internal
