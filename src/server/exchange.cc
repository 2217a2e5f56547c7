#include "src/server/exchange.h"

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/server/session.h"

namespace darpc::internal {
namespace {

constexpr size_t kMaxSparePerMethod = 1024;

}  // namespace

Exchange::Exchange(const BoundMethod& method)
    : method_(method),
      request_(method.handler->new_request()),
      reply_(method.handler->new_reply()) {}

void Exchange::Begin(Session& session, const IncomingCall& call) {
  session_ = &session;
  ticket_ = call.ticket;
  deadline_ = call.deadline;
  if (call.metadata != nullptr) metadata_ = std::move(*call.metadata);
}

void Exchange::Reset() {
  reply_->Clear();
  if (!metadata_.empty()) metadata_ = {};
  if (!reply_metadata_.empty()) reply_metadata_ = {};
  on_cancel_.clear();
  deferred_ = false;
  // Nested calls that go on after the answer must not follow the next call.
  if (cancelled_.load(std::memory_order_relaxed) || cancellation_.use_count() > 1) {
    cancellation_ = std::make_shared<Cancellation>();
    cancelled_.store(false, std::memory_order_relaxed);
  }
}

absl::Status Exchange::RunHandler() {
  absl::Status status;
  try {
    status = method_.handler->run(*method_.service, *this, *request_, *reply_);
  } catch (...) {
    status = absl::InternalError(
        Cat(method(), ": the handler threw an exception: ", CurrentExceptionText()));
    Log(LogLevel::kError, MessageOf(status));
  }
  if (deferred_) handler_error_ = status;
  return status;
}

Responder Exchange::Defer() {
  return std::exchange(deferred_, true) ? Responder() : Responder(*this);
}

absl::Status Exchange::AnswerWith(Future<> future) {
  Responder responder = Defer();
  if (!responder)
    return absl::InternalError(Cat(method(), ": the handler deferred its call twice"));
  future.Then([responder = std::move(responder)](absl::Status status) mutable {
    responder.Finish(std::move(status));
  });
  return absl::OkStatus();
}

// Always by way of a task: on the Loop, the handler itself may not have returned yet.
void Exchange::Answer(std::optional<absl::Status> status) {
  Task conclude;
  if (status.has_value()) {
    conclude = [this, answer = *std::move(status)] { Conclude(answer); };
  } else {
    conclude = [this] {
      absl::Status error = handler_error_;
      error.Update(absl::InternalError(
          Cat(method(), ": the handler dropped its Responder without an answer")));
      Conclude(error);
    };
  }
  Loop& loop = session_->loop();
  if (loop.IsHeldByThisThread()) {
    loop.Schedule(std::move(conclude));
  } else {
    loop.Post(std::move(conclude));
  }
}

void Exchange::Conclude(const absl::Status& status) { session_->OnDeferredAnswer(*this, status); }

void Exchange::Cancel() {
  if (cancelled_.exchange(true, std::memory_order_relaxed)) return;
  cancellation_->Cancel();
  for (Task& callback : std::exchange(on_cancel_, {})) RunGuarded("an OnCancel callback", callback);
}

void Exchange::OnCancel(absl::AnyInvocable<void()> callback) {
  if (cancelled_.load(std::memory_order_relaxed))
    return RunGuarded("an OnCancel callback", callback);
  on_cancel_.push_back(std::move(callback));
}

Connection& Exchange::connection() const { return *session_; }

absl::Duration Exchange::time_left() const {
  if (deadline_ == kNever) return absl::InfiniteDuration();
  return absl::FromChrono(std::max(deadline_ - session_->loop().clock().Now(), Duration::zero()));
}

bool Exchange::cancelled() const {
  return cancelled_.load(std::memory_order_relaxed) || time_left() == absl::ZeroDuration();
}

std::unique_ptr<Exchange> ExchangePool::Take(const BoundMethod& method) {
  auto& spare = spare_[method.index];
  if (spare.empty()) return std::make_unique<Exchange>(method);
  std::unique_ptr<Exchange> exchange = std::move(spare.back());
  spare.pop_back();
  return exchange;
}

void ExchangePool::Return(std::unique_ptr<Exchange> exchange) {
  auto& spare = spare_[exchange->method_.index];
  if (spare.size() == kMaxSparePerMethod) return;
  exchange->Reset();
  spare.push_back(std::move(exchange));
}

}  // namespace darpc::internal
