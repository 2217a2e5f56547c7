#include "darpc/internal/coroutine.h"

#include "src/client/batch.h"
#include "src/loop/dispatch.h"

namespace darpc::internal {

Coroutine::Coroutine(SharedOperation& outcome) : outcome_(outcome), batches_(MarkBatches()) {}

bool Coroutine::Suspend(std::coroutine_handle<> frame, Operation& awaited) {
  EndBatchesSince(batches_);
  std::shared_ptr<Loop> home = Home();
  if (home != nullptr && home->polled()->kind() == Loop::Kind::kPassive)
    outcome_.Need(home->polled());
  const std::shared_ptr<Coroutine> self = Share();
  awaited.Watch({self, static_cast<Watcher*>(this)});

  std::unique_lock lock(mutex_);
  if (phase_ == Phase::kStopped) {
    lock.unlock();
    frame.destroy();
    return true;
  }
  if (std::exchange(woken_, false)) return false;
  phase_ = Phase::kSuspended;
  frame_ = frame;
  home_ = std::move(home);
  return true;
}

void Coroutine::OnDone() {
  std::unique_lock lock(mutex_);
  if (phase_ != Phase::kSuspended) {
    woken_ = true;
    return;
  }
  phase_ = Phase::kScheduled;
  const std::shared_ptr<Loop> home = home_;
  lock.unlock();
  Dispatch(home, [self = Share()] { self->Resume(); });
}

void Coroutine::Resume() {
  std::unique_lock lock(mutex_);
  if (phase_ == Phase::kStopped) return;
  phase_ = Phase::kRunning;
  const std::coroutine_handle<> frame = frame_;
  lock.unlock();
  batches_ = MarkBatches();
  frame.resume();
}

void Coroutine::Stop() {
  std::unique_lock lock(mutex_);
  const Phase phase = std::exchange(phase_, Phase::kStopped);
  if (phase != Phase::kSuspended && phase != Phase::kScheduled) return;
  const std::shared_ptr<Loop> home = std::move(home_);
  const std::coroutine_handle<> frame = frame_;
  lock.unlock();
  // Its variables may belong to its core.
  const auto destroy = [frame] { frame.destroy(); };
  if (home == nullptr || home->IsHeldByThisThread() || !ScheduleOn(*home, destroy)) destroy();
}

void SuspendForeign(std::coroutine_handle<> frame, Handle& awaited) {
  EndBatchesSince(BatchMark{0});
  awaited.Then([frame, &awaited](Handle done) {
    awaited = std::move(done);
    frame.resume();
  });
}

}  // namespace darpc::internal
