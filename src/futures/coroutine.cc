#include "darpc/internal/coroutine.h"

#include "src/futures/open_batches.h"
#include "src/loop/callback_dispatch.h"

namespace darpc::internal {

Coroutine::Coroutine(SharedOperation& outcome) : outcome_(outcome), batches_(MarkBatches()) {
  const Loop* const here = Loop::Current();
  if (here == nullptr || here->running_flow() == nullptr) return;
  method_ = here->running_handler().name();
  if (method_ != nullptr) flow_ = here->running_flow()->shared_from_this();
}

bool Coroutine::Suspend(std::coroutine_handle<> frame, Operation& awaited) {
  EndBatchesSince(batches_);
  std::shared_ptr<Loop> loop = CallbackLoop();
  // If no thread is running the Loop on which it will resume, then its waiter has to.
  Loop* const awaited_loop = loop != nullptr ? loop->driver().LoopToAwait() : nullptr;
  if (awaited_loop != nullptr && awaited_loop->borrowable())
    outcome_.Need(awaited_loop->shared_from_this());
  const std::shared_ptr<Coroutine> self = Share();
  awaited.Watch({self, static_cast<Watcher*>(this)});

  MutexLock lock(mutex_);
  if (phase_ == Phase::kStopped) {
    lock.Unlock();
    frame.destroy();
    return true;
  }
  if (std::exchange(woken_, false)) return false;
  phase_ = Phase::kSuspended;
  frame_ = frame;
  loop_ = std::move(loop);
  return true;
}

void Coroutine::OnDone() {
  MutexLock lock(mutex_);
  if (phase_ != Phase::kSuspended) {
    woken_ = true;
    return;
  }
  phase_ = Phase::kScheduled;
  const std::shared_ptr<Loop> loop = loop_;
  lock.Unlock();
  if (flow_ != nullptr && loop != nullptr && TryScheduleInFlow(*loop)) return;
  flow_ = nullptr;  // A flow must stay on its own Loop.
  const auto resume = [self = Share()] { self->Resume(); };
  Loop* const here = loop == nullptr ? Loop::Current() : nullptr;
  if (here != nullptr && blocks_this_thread()) return here->ScheduleAwaited(resume);
  Dispatch(loop, resume);
}

// Returns false if the Loop has stopped.
bool Coroutine::TryScheduleInFlow(Loop& loop) {
  auto schedule = [self = Share(), &loop]() mutable {
    CoroutineFlow& flow = *self->flow_;
    const std::string_view* const method = self->method_;
    loop.ScheduleInFlow(flow, {[self = std::move(self)] { self->Resume(); }, method});
  };
  if (!loop.IsHeldByThisThread()) return loop.Post(std::move(schedule));
  schedule();
  return true;
}

void Coroutine::Resume() {
  MutexLock lock(mutex_);
  if (phase_ == Phase::kStopped) return;
  phase_ = Phase::kRunning;
  const std::coroutine_handle<> frame = frame_;
  lock.Unlock();
  batches_ = MarkBatches();
  frame.resume();
}

void Coroutine::Stop() {
  MutexLock lock(mutex_);
  const Phase phase = std::exchange(phase_, Phase::kStopped);
  if (phase != Phase::kSuspended && phase != Phase::kScheduled) return;
  const std::shared_ptr<Loop> loop = std::move(loop_);
  const std::coroutine_handle<> frame = frame_;
  lock.Unlock();
  // The frame's variables may belong to its core, so they are destroyed there.
  const auto destroy = [frame] { frame.destroy(); };
  if (loop == nullptr || loop->IsHeldByThisThread() || !ScheduleOn(*loop, destroy)) destroy();
}

void SuspendForeign(std::coroutine_handle<> frame, Handle& awaited) {
  EndBatchesSince(BatchMark{0});
  awaited.Then([frame, &awaited](Handle done) {
    awaited = std::move(done);
    frame.resume();
  });
}

}  // namespace darpc::internal
