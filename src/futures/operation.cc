#include "darpc/internal/operation.h"

#include <thread>

#include "darpc/internal/shared_operation.h"
#include "src/base/log.h"
#include "src/futures/waiter.h"
#include "src/loop/callback_dispatch.h"

namespace darpc::internal {
namespace {

// Wakes a thread that waits for one Operation.
struct BlockedThread final : Watcher {
  void OnDone() override { waiter.Wake(); }
  void OnNeed(const std::shared_ptr<Loop>& loop) override { waiter.Need(loop); }
  bool polls() const override { return true; }
  bool blocks_this_thread() const override { return thread == std::this_thread::get_id(); }

  const std::thread::id thread = std::this_thread::get_id();
  Waiter waiter;
};

}  // namespace

absl::Status CancelledByOwner() { return absl::CancelledError("the future was cancelled"); }

absl::Status Handle::WhyNot() const {
  if (operation_ == nullptr) {
    return absl::FailedPreconditionError("the future is empty: it was consumed or moved from");
  }
  if (operation_->inherited()) return InheritedError();
  const std::string_view name = operation_->name();
  return absl::FailedPreconditionError(
      Cat(name, name.empty() ? "" : ": ",
          "Get() would block in a callback or handler, which holds up every call on its core; "
          "use Then(), co_await or a worker pool (WorkerPool)"));
}

void Handle::Then(Operation::Callback callback) {
  if (operation_ == nullptr) return callback(Handle());
  Operation& operation = *Release();
  operation.callback_ = std::move(callback);
  operation.callback_loop_ = CallbackLoop();
  operation.AwaitCallback();
}

void Operation::DispatchCallback() {
  const std::shared_ptr<Loop> target = std::move(callback_loop_);
  Dispatch(target, [this] { std::exchange(callback_, nullptr)(Handle(*this)); });
}

Handle SharedOperation::MakeHandle() {
  handle_share_ = shared_from_this();
  return Handle(*this);
}

bool SharedOperation::Wait(absl::Duration timeout) {
  if (done() || inherited()) return done();
  const auto blocked = std::make_shared<BlockedThread>();
  Watch(blocked);
  if (blocked->waiter.Await([this] { return done(); }, timeout)) return true;
  Watch(nullptr);
  return false;
}

void SharedOperation::Watch(std::shared_ptr<Watcher> watcher) {
  MutexLock lock(mutex_);
  if (done() || inherited()) {
    lock.Unlock();
    if (watcher != nullptr) watcher->OnDone();
    return;
  }
  const std::shared_ptr<Watcher> replaced = std::exchange(watcher_, watcher);
  const std::vector<std::shared_ptr<Loop>> needs = needs_;
  const bool demands = watcher != nullptr && !watcher->polls() && BeginDemand();
  lock.Unlock();
  if (demands) loop_->AddDemand(1);
  if (watcher == nullptr) return;
  for (const std::shared_ptr<Loop>& loop : needs) watcher->OnNeed(loop);
}

void SharedOperation::Need(const std::shared_ptr<Loop>& loop) {
  MutexLock lock(mutex_);
  if (!AddNeed(needs_, loop)) return;
  const std::shared_ptr<Watcher> watcher = watcher_;
  lock.Unlock();
  if (watcher != nullptr) watcher->OnNeed(loop);
}

void SharedOperation::BelongTo(const std::shared_ptr<Loop>& loop) {
  loop_ = loop;
  if (Loop* const awaited = loop->driver().LoopToAwait()) Need(awaited->shared_from_this());
}

bool SharedOperation::IsAwaitedByThisThread() {
  MutexLock lock(mutex_);
  const std::shared_ptr<Watcher> watcher = watcher_;
  lock.Unlock();
  return watcher != nullptr && watcher->blocks_this_thread();
}

bool SharedOperation::inherited() const { return loop_ != nullptr && loop_->inherited(); }

bool SharedOperation::BeginDemand() {
  return loop_ != nullptr && loop_->driver().is_shared() && !std::exchange(demands_, true);
}

void SharedOperation::Drop() {
  const std::shared_ptr<SharedOperation> last = std::move(handle_share_);
  if (done()) return;
  SharedOperation::Watch(nullptr);
  Cancel();
}

void SharedOperation::AwaitCallback() {
  MutexLock lock(mutex_);
  has_callback_ = true;
  if (done() || inherited()) {
    lock.Unlock();
    return DispatchCallback();
  }
  // The callback may free this as soon as the mutex is released.
  const std::shared_ptr<Loop> demanded = BeginDemand() ? loop_ : nullptr;
  lock.Unlock();
  if (demanded != nullptr) demanded->AddDemand(1);
}

// The caller must hold a reference, since the Handle may be dropped as soon as this is done.
void SharedOperation::Publish() {
  MutexLock lock(mutex_);
  const std::shared_ptr<Watcher> watcher = std::move(watcher_);
  const bool has_callback = has_callback_;
  const bool demanded = demands_;
  set_done(true);
  lock.Unlock();
  if (demanded) loop_->AddDemand(-1);
  if (has_callback) {
    DispatchCallback();
  } else if (watcher != nullptr) {
    watcher->OnDone();
  }
}

}  // namespace darpc::internal
