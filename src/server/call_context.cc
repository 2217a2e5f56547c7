#include "src/server/call_context.h"

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/protocol/stream.h"
#include "src/server/session.h"

namespace darpc::internal {

CallContext::CallContext(const BoundMethod& method, MethodMeter* meter, SpareContexts& spares)
    : method_(method),
      arguments_(method.handler->new_arguments()),
      meter_(meter),
      spares_(spares) {}

CallContext::~CallContext() = default;

void CallContext::StartSample() {
  sample_ = meter_->StartSample(arrival_, session_->loop().clock().Now());
}

void CallContext::EndSample() {
  meter_->EndSample(std::exchange(sample_, {}), session_->loop().clock().Now());
}

void CallContext::TakeExtras(RequestExtras& extras) {
  Touch();
  has_extras_ = true;
  metadata_ = std::move(extras.metadata);
  for (const Offer& offer : extras.attachments) {
    attachments_.push_back(PrivateAccess::Make<Region>(session_->transfer_handle(), offer));
  }
  stream_ = std::move(extras.stream);
  arguments_->Bind(stream_);
  came_in_pieces_ = !extras.large.message.bytes().empty();
  if (came_in_pieces_) KeepRequest(std::move(extras.large));
}

void CallContext::KeepRequest(AccountedMessage request) {
  Touch();
  has_extras_ = has_kept_request_ = true;
  kept_ = std::move(request);
}

// The charge stays, and now stands for the parsed request.
Parsed CallContext::ParseKeptRequest() {
  const MessageBuffer serialised = std::move(kept_.message);
  has_kept_request_ = false;
  return ParseRequest(serialised.bytes());
}

void CallContext::ResetSlow() {
  if (std::exchange(has_extras_, false)) {
    metadata_ = {};
    attachments_.clear();
    stream_.reset();
    arguments_->Bind(nullptr);
    kept_ = {};
    came_in_pieces_ = has_kept_request_ = false;
  }
  if (!reply_metadata_.empty()) reply_metadata_ = {};
  on_cancel_.clear();
  states().clear();
  deferred_ = false;
  touched_.store(false, std::memory_order_relaxed);
  // Nested calls that outlive the answer must not be cancelled with the next call.
  if (cancelled_.load(std::memory_order_relaxed) || cancellation_.use_count() > 1) {
    cancellation_ = std::make_shared<Cancellation>();
    cancelled_.store(false, std::memory_order_relaxed);
  }
}

absl::Status CallContext::RunIntercepted(const std::vector<ServerInterceptor>& interceptors) {
  Touch();
  auto call = PrivateAccess::Make<ServerCall>(method(), request(), finishers_, *this);
  DARPC_RETURN_IF_ERROR(RunInterceptors(interceptors, call));
  return RunHandler();
}

absl::Status CallContext::OnException() const {
  return ExceptionStatus(Cat(method(), ": the handler"));
}

Responder CallContext::Defer() {
  Touch();
  return std::exchange(deferred_, true)
             ? Responder()
             : PrivateAccess::Make<Responder>(static_cast<DeferredCall&>(*this));
}

absl::Status CallContext::AnswerWith(Future<> future) {
  // `Then` on an empty future would answer before the handler returns.
  if (!future.valid()) return future.Get();
  Touch();
  if (std::exchange(deferred_, true)) {
    return absl::InternalError(Cat(method(), ": the handler deferred its call twice"));
  }
  // The callback runs from the ready queue.
  future.Then([this](const absl::Status& status) { Complete(status); });
  return absl::OkStatus();
}

// This always queues a task, because the handler may not have returned yet.
void CallContext::Answer(std::optional<absl::Status> status) {
  Closure complete;
  if (status.has_value() && status->ok()) {
    complete = [this] { Complete(absl::OkStatus()); };  // This closure is cheaper to move.
  } else if (status.has_value()) {
    complete = [this, answer = *std::move(status)] { Complete(answer); };
  } else {
    complete = [this] {
      absl::Status error = handler_error_;
      error.Update(absl::InternalError(
          Cat(method(), ": the handler dropped its Responder without an answer")));
      Complete(error);
    };
  }
  Loop& loop = session_->loop();
  if (loop.IsHeldByThisThread()) return loop.Schedule(std::move(complete));
  loop.Post([complete = std::move(complete)]() mutable {
    Loop::Current()->Schedule(std::move(complete));
  });
}

void CallContext::Complete(const absl::Status& status) {
  session_->calls().OnDeferredAnswer(*this, status);
}

void CallContext::NotifyCancelled() {
  cancellation_->Cancel();
  if (stream_ != nullptr) stream_->End(absl::CancelledError("the caller has given up, or is gone"));
  for (Closure& callback : std::exchange(on_cancel_, {})) {
    RunGuarded("an OnCancel callback", callback);
  }
}

void CallContext::OnCancel(absl::AnyInvocable<void()> callback) {
  if (cancelled_.load(std::memory_order_relaxed)) {
    return RunGuarded("an OnCancel callback", callback);
  }
  Touch();
  on_cancel_.push_back(std::move(callback));
}

void CallContext::SendInitialMetadata(const Metadata& metadata) {
  if (Loop& loop = session_->loop(); loop.IsHeldByThisThread()) {
    const Loop::Hold hold(loop);
    if (session_->wire().SendInitialMetadata(ticket_, metadata)) return;
  }
  for (const auto [key, value] : metadata) reply_metadata().Add(key, value);
}

Connection& CallContext::connection() const { return *session_; }

absl::Duration CallContext::time_left() const {
  if (deadline_ == kNever) return absl::InfiniteDuration();
  return absl::FromChrono(std::max(deadline_ - session_->loop().clock().Now(), Duration::zero()));
}

bool CallContext::cancelled() const {
  return cancelled_.load(std::memory_order_relaxed) || time_left() == absl::ZeroDuration();
}

}  // namespace darpc::internal
