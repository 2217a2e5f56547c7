#include "src/client/call.h"

#include "src/base/errors.h"
#include "src/client/call_pool.h"
#include "src/client/channel_impl.h"
#include "src/futures/open_batches.h"
#include "src/loop/driver.h"
#include "src/protocol/stream.h"
#include "src/protocol/wrapped_memory_guard.h"

namespace darpc::internal {
namespace {

// Larger buffers are not worth keeping in the pool.
constexpr size_t kMaxKeptBuffer = 4096;

}  // namespace

// These run on the thread that owns the Handle.

template <typename Code>
void Call::OnLoop(Code code) {
  Loop& loop = channel->loop();
  if (!has_posted_) {
    if (loop.IsHeldByThisThread()) return code();
    const std::shared_ptr<Loop> alive = loop.shared_from_this();  // `code` may recycle the call.
    if (const Loop::Hold hold(loop); hold) return code();
  }
  has_posted_ = true;
  loop.Submit(std::move(code));
}

bool Call::Wait(absl::Duration timeout) {
  if (done()) return true;
  SendBatches();
  if (Loop::Current() != nullptr) return done();
  Driver& driver = channel->loop().driver();
  return driver.Await([this] { return done(); }, DeadlineIn(timeout, SystemClock())) ||
         CompleteIfInherited();
}

bool Call::CompleteIfInherited() {
  if (!channel->loop().inherited()) return false;
  if (done()) return true;
  status = Prefixed(method->name, InheritedError());
  has_posted_ = true;  // It is still linked into its Loop, so it must never be recycled.
  set_done(true);
  return true;
}

void Call::Cancel() {
  if (!done()) OnLoop([this] { channel->Cancel(*this); });
}

void Call::Watch(std::shared_ptr<Watcher> watcher) {
  if (watcher == nullptr) {
    if (!done()) OnLoop([this] { SetConsumer(Consumer::kHandle); });
    return;
  }
  if (done() || CompleteIfInherited()) return watcher->OnDone();
  Loop& loop = channel->loop();
  if (loop.borrowable() || watcher->polls()) watcher->OnNeed(loop.shared_from_this());
  OnLoop([this, added = std::move(watcher)]() mutable {
    if (stage == Stage::kDone) return added->OnDone();
    SetConsumer(Consumer::kWatcher, std::move(added));
  });
}

void Call::AwaitCallback() {
  if (CompleteIfInherited()) return DispatchCallback();
  OnLoop([this] { stage == Stage::kDone ? DispatchCallback() : SetConsumer(Consumer::kCallback); });
}

void Call::Drop() {
  if (!finishers.empty()) [[unlikely]] {
    RunFinishers(finishers, done() ? status : absl::CancelledError("the future was dropped"),
                 nullptr);
  }
  if (!has_posted_ && done()) [[likely]] {
    return Recycle();
  }
  if (attachments_guard != nullptr) attachments_guard->Close();
  OnLoop([this] {
    if (stage == Stage::kDone) return Recycle();
    SetConsumer(Consumer::kNobody);
    channel->Cancel(*this);
  });
}

// These run on the Loop.

void Call::SetConsumer(Consumer consumer, std::shared_ptr<Watcher> watcher) {
  if (stage == Stage::kDone) return;
  const bool demands =
      consumer == Consumer::kCallback || (consumer == Consumer::kWatcher && !watcher->polls());
  if (std::exchange(demands_, demands) != demands) channel->loop().AddDemand(demands ? 1 : -1);
  consumer_ = consumer;
  watcher_ = std::move(watcher);
}

void Call::StartWatching() {
  if (deadline != kNever) channel->loop().SetTimer(deadline_timer_, deadline);
  if (parent != nullptr) parent->Add(parent_listener_, channel->loop());
}

void Call::OnDeadline() { channel->Expire(*this); }

void Call::OnParentCancelled() { channel->Cancel(*this); }

void Call::Fail(const absl::Status& why) {
  const absl::Status named = Prefixed(method->name, why);
  Complete(stage == Stage::kSent ? named : NotRun(named));
}

void Call::Complete(absl::Status outcome) {
  status = may_have_run ? MightHaveRun(std::move(outcome)) : std::move(outcome);
  Conclude();
}

void Call::ConcludeSlow() {
  deadline_timer_.Stop();
  if (parent != nullptr) std::exchange(parent, nullptr)->Remove(parent_listener_);
  if (extras != nullptr && extras->revoking > 0) {
    stage = Stage::kRevoking;
    extras->on_revoked = [this] { Conclude(); };
    return;
  }
  if (extras != nullptr) DropExtras();
  consumer_ == Consumer::kHandle ? set_done(true) : NotifyConsumer();
}

void Call::DropExtras() {
  const std::unique_ptr<CallExtras> dropped = std::move(extras);
  if (dropped->stream != nullptr) dropped->stream->End(status);
}

void Call::NotifyConsumer() {
  if (std::exchange(demands_, false)) channel->loop().AddDemand(-1);
  const Consumer consumer = std::exchange(consumer_, Consumer::kHandle);
  const std::shared_ptr<Watcher> watcher = std::move(watcher_);
  set_done(true);
  if (consumer == Consumer::kWatcher) return watcher->OnDone();
  consumer == Consumer::kCallback ? DispatchCallback() : Recycle();
}

[[gnu::flatten]] void Call::Recycle() {
  // This is released last, since it may be the last reference to the channel.
  const std::shared_ptr<ChannelImpl> released = std::move(channel);
  has_posted_ = cancelled_early = may_have_run = false;
  stage = Stage::kNew;
  times_lost = 0;
  if (!status.ok() || message.capacity() > kMaxKeptBuffer || !metadata.empty() ||
      !answer_metadata.empty() || attachments_guard != nullptr) [[unlikely]] {
    ResetRareFields();
  }
  set_done(false);
  ReturnToCallPool(*this);
}

void Call::ResetRareFields() {
  status = absl::OkStatus();
  if (message.capacity() > kMaxKeptBuffer) message = {};
  metadata = {};
  answer_metadata = {};
  attachments_guard.reset();
}

}  // namespace darpc::internal
