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
  if (!has_posted) {
    // `code` may recycle the call, and with it the channel. A Loop that is held has another owner.
    const std::shared_ptr<Loop> alive =
        loop.IsHeldByThisThread() ? nullptr : loop.shared_from_this();
    if (const Loop::Hold hold(loop); hold) return code();
  }
  has_posted = true;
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
  plain = false;
  status = Prefixed(method->name, InheritedError());
  has_posted = true;  // It is still linked into its Loop, so it must never be recycled.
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
  if (!has_posted && done()) [[likely]] {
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

void Call::SetConsumer(Consumer chosen, std::shared_ptr<Watcher> watcher) {
  if (stage == Stage::kDone) return;
  const bool demands =
      chosen == Consumer::kCallback || (chosen == Consumer::kWatcher && !watcher->polls());
  if (std::exchange(demands_, demands) != demands) channel->loop().AddDemand(demands ? 1 : -1);
  consumer = chosen;
  watcher_ = std::move(watcher);
}

void Call::StartWatching() {
  if (deadline != kNever) channel->loop().SetTimer(deadline_timer_, deadline);
  if (parent != nullptr) parent->Add(parent_listener_, channel->loop());
}

Call* Call::MakeHedge() {
  try {
    hedge = &TakeFromCallPool();
    channel->AddReference();
    hedge->original = this;
    hedge->channel = channel;
    hedge->plain = false;
    hedge->consumer = Consumer::kNobody;
    hedge->method = method;
    hedge->given_timeout = given_timeout;
    hedge->deadline = deadline;
    hedge->metadata = metadata;
    CopyShort(message.bytes(), hedge->message.Reset(message.bytes().size()));
    if (extras != nullptr) {
      hedge->extras = std::make_unique<CallExtras>();
      hedge->extras->attachments = extras->attachments;
      hedge->extras->guard = extras->guard;
    }
  } catch (const std::bad_alloc&) {
    if (hedge != nullptr) hedge->Complete(absl::OkStatus());
  }
  return hedge;
}

void Call::OnDeadline() { channel->Expire(*this); }

void Call::OnRetryTimer() { channel->OnRetryTimer(*this); }

void Call::OnParentCancelled() { channel->Cancel(*this); }

void Call::Fail(const absl::Status& why) {
  const absl::Status named = Prefixed(method->name, why);
  Complete(stage == Stage::kSent ? named : NotRun(named));
}

void Call::Complete(absl::Status outcome) {
  plain = false;
  status = may_have_run ? MightHaveRun(std::move(outcome)) : std::move(outcome);
  Conclude();
}

void Call::ConcludeSlow() {
  deadline_timer_.Stop();
  retry_timer.Stop();
  if (parent != nullptr) std::exchange(parent, nullptr)->Remove(parent_listener_);
  const bool revoking = extras != nullptr && extras->revoking > 0;
  if (revoking || hedge != nullptr) {
    stage = Stage::kRevoking;
    if (revoking) extras->on_revoked = [this] { Conclude(); };
    if (hedge != nullptr) channel->CancelHedge(*hedge);  // This may conclude the call again.
    return;
  }
  if (Call* const waiting = std::exchange(original, nullptr)) {
    waiting->hedge = nullptr;
    if (waiting->stage == Stage::kRevoking) waiting->Conclude();
  }
  if (extras != nullptr) DropExtras();
  consumer == Consumer::kHandle ? set_done(true) : NotifyConsumer();
}

void Call::DropExtras() {
  const std::unique_ptr<CallExtras> dropped = std::move(extras);
  if (dropped->stream != nullptr) dropped->stream->End(status);
}

void Call::NotifyConsumer() {
  if (std::exchange(demands_, false)) channel->loop().AddDemand(-1);
  const Consumer told = std::exchange(consumer, Consumer::kHandle);
  const std::shared_ptr<Watcher> watcher = std::move(watcher_);
  set_done(true);
  if (told == Consumer::kWatcher) return watcher->OnDone();
  told == Consumer::kCallback ? DispatchCallback() : Recycle();
}

[[gnu::always_inline, gnu::flatten]] inline void Call::Recycle() {
  if (!plain || message.capacity() > kMaxKeptBuffer) [[unlikely]] {
    ResetRareFields();
  }
  has_key = has_posted = false;
  stage = Stage::kNew;
  consumer = Consumer::kHandle;
  set_done(false);
  ChannelImpl& released = *channel;
  ReturnToCallPool(*this);
  released.DropReference();
}

void Call::ResetRareFields() {
  plain = true;
  refuse_when_full = wait_for_ready = cancelled_early = may_have_run = false;
  retries = 0;
  has_only_key = false;
  send_to.reset();
  if (std::exchange(answered_by, nullptr) != nullptr) server = {};
  given_timeout = absl::InfiniteDuration();
  deadline = kNever;
  reply_metadata = nullptr;
  status = absl::OkStatus();
  if (message.capacity() > kMaxKeptBuffer) message = {};
  if (!metadata.empty()) metadata = {};
  if (!answer_metadata.empty()) answer_metadata = {};
  attachments_guard.reset();
}

// These take the outcome, on the thread that owns the Handle.

absl::Status Call::Finish(Message* into) {
  if (into == nullptr) into = reply;
  const Parsed parsed =
      into != nullptr && status.ok() ? Parse(message.bytes(), *into) : Parsed::kOk;
  if (parsed != Parsed::kOk || !plain || has_posted) return FinishSlow(into, parsed);
  Recycle();
  return absl::OkStatus();
}

absl::Status Call::FinishSlow(Message* into, Parsed parsed) {
  absl::Status outcome =
      parsed == Parsed::kOk ? status
                            : Prefixed(method->name, ParseError(parsed, absl::StatusCode::kInternal,
                                                                "the reply", *into));
  if (reply_metadata != nullptr) *reply_metadata = std::move(answer_metadata);
  if (answered_by != nullptr) *answered_by = std::exchange(server, {});
  if (!finishers.empty()) RunFinishers(finishers, outcome, into);
  Drop();
  return outcome;
}

}  // namespace darpc::internal
