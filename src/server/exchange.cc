#include "src/server/exchange.h"

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/server/session.h"

namespace darpc {

Responder& Responder::operator=(Responder&& other) noexcept {
  Responder taken(std::move(other));
  std::swap(exchange_, taken.exchange_);
  return *this;
}

Responder::~Responder() {
  if (exchange_ != nullptr) exchange_->Answer(std::nullopt);
}

void Responder::Finish(absl::Status status) {
  if (exchange_ != nullptr) std::exchange(exchange_, nullptr)->Answer(std::move(status));
}

namespace internal {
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
  deferred_ = false;
  cancelled_.store(false, std::memory_order_relaxed);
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
  cancelled_.store(true, std::memory_order_relaxed);
  if (on_cancel_) RunGuarded("an OnCancel callback", std::exchange(on_cancel_, nullptr));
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
  exchange->reply_->Clear();
  exchange->on_cancel_ = nullptr;
  spare.push_back(std::move(exchange));
}

}  // namespace internal
}  // namespace darpc
