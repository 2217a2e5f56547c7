#include "src/client/call.h"

#include "src/base/errors.h"
#include "src/client/batch.h"
#include "src/client/call_pool.h"
#include "src/client/channel_impl.h"
#include "src/protocol/copy_guard.h"
#include "src/protocol/stream.h"

namespace darpc::internal {
namespace {

// Larger buffers are not worth keeping in the pool.
constexpr size_t kMaxKeptBuffer = 4096;

}  // namespace

// The owner's side.

template <typename Code>
void Call::OnLoop(Code code) {
  Loop& loop = channel->loop();
  if (!has_posted_) {
    if (loop.IsHeldByThisThread()) return code();
    const std::shared_ptr<Loop> alive = loop.shared_from_this();  // `code` may recycle the call.
    if (const Loop::Hold hold(loop); hold) return code();
  }
  has_posted_ = true;
  loop.Hand(std::move(code));
}

bool Call::Wait(absl::Duration timeout) {
  if (done()) return true;
  SendBatches();
  if (Loop::Current() != nullptr) return done();
  if (channel->loop().Await([this] { return done(); }, DeadlineIn(timeout, SystemClock())))
    return true;
  if (!channel->loop().inherited()) return false;
  // The call goes on in the parent. Here it stays linked into its Loop, so it is never recycled.
  status = Prefixed(method->name, InheritedError());
  has_posted_ = true;
  set_done(true);
  return true;
}

void Call::Cancel() {
  if (!done()) OnLoop([this] { channel->Cancel(*this); });
}

void Call::Watch(std::shared_ptr<Watcher> watcher) {
  if (watcher == nullptr) {
    if (!done()) OnLoop([this] { SetHeir(Heir::kHandle); });
    return;
  }
  if (done()) return watcher->OnDone();
  Loop& loop = channel->loop();
  if (loop.polled_by_callers() || watcher->polls()) watcher->OnNeed(loop.shared_from_this());
  OnLoop([this, heir = std::move(watcher)]() mutable {
    if (stage == Stage::kDone) return heir->OnDone();
    SetHeir(Heir::kWatcher, std::move(heir));
  });
}

void Call::AwaitCallback() {
  OnLoop([this] { stage == Stage::kDone ? DispatchCallback() : SetHeir(Heir::kCallback); });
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
    SetHeir(Heir::kNobody);
    channel->Cancel(*this);
  });
}

// The Loop's side.

void Call::SetHeir(Heir heir, std::shared_ptr<Watcher> watcher) {
  if (stage == Stage::kDone) return;
  const bool awaited = heir == Heir::kCallback || (heir == Heir::kWatcher && !watcher->polls());
  if (std::exchange(awaited_, awaited) != awaited) channel->loop().AddAwaited(awaited ? 1 : -1);
  heir_ = heir;
  watcher_ = std::move(watcher);
}

void Call::StartWatching() {
  if (deadline != kNever) channel->loop().SetTimer(deadline_timer_, deadline);
  if (parent != nullptr) parent->Add(follower_, channel->loop());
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
  if (parent != nullptr) std::exchange(parent, nullptr)->Remove(follower_);
  if (extras != nullptr && extras->revoking > 0) {
    stage = Stage::kRevoking;
    extras->on_revoked = [this] { Conclude(); };
    return;
  }
  if (extras != nullptr) DropExtras();
  heir_ == Heir::kHandle ? set_done(true) : CompleteForHeir();
}

void Call::DropExtras() {
  const std::unique_ptr<CallExtras> dropped = std::move(extras);
  if (dropped->stream != nullptr) dropped->stream->End(status);
}

void Call::CompleteForHeir() {
  if (std::exchange(awaited_, false)) channel->loop().AddAwaited(-1);
  const Heir heir = std::exchange(heir_, Heir::kHandle);
  const std::shared_ptr<Watcher> watcher = std::move(watcher_);
  set_done(true);
  if (heir == Heir::kWatcher) return watcher->OnDone();
  heir == Heir::kCallback ? DispatchCallback() : Recycle();
}

[[gnu::flatten]] void Call::Recycle() {
  // Last to go: it may be the channel's last reference.
  const std::shared_ptr<ChannelImpl> released = std::move(channel);
  has_posted_ = cancelled_early = may_have_run = false;
  stage = Stage::kNew;
  times_lost = 0;
  if (!status.ok() || message.capacity() > kMaxKeptBuffer || !metadata.empty() ||
      !answer_metadata.empty() || attachments_guard != nullptr) [[unlikely]] {
    DropBelongings();
  }
  set_done(false);
  ReturnToCallPool(*this);
}

void Call::DropBelongings() {
  status = absl::OkStatus();
  if (message.capacity() > kMaxKeptBuffer) message = {};
  metadata = {};
  answer_metadata = {};
  attachments_guard.reset();
}

}  // namespace darpc::internal
