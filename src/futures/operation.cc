#include "darpc/internal/operation.h"

#include "darpc/internal/shared_operation.h"
#include "src/base/log.h"
#include "src/futures/waiter.h"
#include "src/loop/dispatch.h"

namespace darpc::internal {
namespace {

// A thread that waits for one Operation.
struct Blocked final : Watcher {
  void OnDone() override { waiter.Wake(); }
  void OnNeed(const std::shared_ptr<Loop>& loop) override { waiter.Need(loop); }
  bool polls() const override { return true; }

  Waiter waiter;
};

}  // namespace

absl::Status CancelledByOwner() { return absl::CancelledError("the future was cancelled"); }

absl::Status Handle::WhyNot() const {
  if (operation_ == nullptr) {
    return absl::FailedPreconditionError("the future is empty: it was consumed or moved from");
  }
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
  operation.home_ = Home();
  operation.AwaitCallback();
}

void Operation::DispatchCallback() {
  const std::shared_ptr<Loop> home = std::move(home_);
  Dispatch(home, [this] { std::exchange(callback_, nullptr)(Handle(*this)); });
}

Handle SharedOperation::MakeHandle() {
  handle_share_ = shared_from_this();
  return Handle(*this);
}

bool SharedOperation::Wait(absl::Duration timeout) {
  if (done()) return true;
  const auto blocked = std::make_shared<Blocked>();
  Watch(blocked);
  if (blocked->waiter.Await([this] { return done(); }, timeout)) return true;
  Watch(nullptr);
  return false;
}

void SharedOperation::Watch(std::shared_ptr<Watcher> watcher) {
  std::unique_lock lock(mutex_);
  if (done()) {
    lock.unlock();
    if (watcher != nullptr) watcher->OnDone();
    return;
  }
  const std::shared_ptr<Watcher> replaced = std::exchange(watcher_, watcher);
  const std::vector<std::shared_ptr<Loop>> needs = needs_;
  if (watcher != nullptr && !watcher->polls()) Urge();
  lock.unlock();
  if (watcher == nullptr) return;
  for (const std::shared_ptr<Loop>& loop : needs) watcher->OnNeed(loop);
}

void SharedOperation::Need(const std::shared_ptr<Loop>& loop) {
  std::unique_lock lock(mutex_);
  if (!AddNeed(needs_, loop)) return;
  const std::shared_ptr<Watcher> watcher = watcher_;
  lock.unlock();
  if (watcher != nullptr) watcher->OnNeed(loop);
}

void SharedOperation::BelongTo(const std::shared_ptr<Loop>& loop) {
  if (loop->kind() == Loop::Kind::kShared) shared_loop_ = loop;
  if (loop->kind() != Loop::Kind::kCore) Need(loop->polled());
}

// Under the lock, while it is not done.
void SharedOperation::Urge() {
  if (shared_loop_ != nullptr && !std::exchange(urging_, true)) shared_loop_->Urge();
}

void SharedOperation::Drop() {
  const std::shared_ptr<SharedOperation> last = std::move(handle_share_);
  if (done()) return;
  SharedOperation::Watch(nullptr);
  Cancel();
}

void SharedOperation::AwaitCallback() {
  std::unique_lock lock(mutex_);
  has_callback_ = true;
  if (!done()) return Urge();
  lock.unlock();
  DispatchCallback();
}

// The caller has a share of its own, since the Handle's may go as soon as this is done.
void SharedOperation::Publish() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Watcher> watcher = std::move(watcher_);
  const bool has_callback = has_callback_;
  if (urging_) shared_loop_->StopUrging();
  set_done(true);
  lock.unlock();
  if (has_callback) {
    DispatchCallback();
  } else if (watcher != nullptr) {
    watcher->OnDone();
  }
}

}  // namespace darpc::internal
