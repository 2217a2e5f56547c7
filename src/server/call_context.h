#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "darpc/context.h"
#include "src/base/closure.h"
#include "src/loop/cancellation.h"
#include "src/protocol/interception.h"
#include "src/protocol/message.h"
#include "src/protocol/server_endpoint.h"
#include "src/server/method_meter.h"
#include "src/server/method_table.h"

namespace darpc::internal {

class Session;

// The server's Context: it holds a request and its reply from the handler's start to its answer. A
// Session owns it during a call, and a CallContextPool between calls of the same method, so its
// messages keep their memory. context.h says which threads may call it.
class CallContext final : public Context, private DeferredCall {
 public:
  // `meter` may be null.
  CallContext(const BoundMethod& method, MethodMeter* meter);

  void Begin(Session& session, const IncomingCall& call, const Loop& loop) {
    session_ = &session;
    ticket_ = call.ticket;
    deadline_ = call.deadline;
    request_size_ = call.message.size();
    if (call.extras != nullptr) TakeExtras(*call.extras);
    if (meter_ != nullptr && meter_->CountCall(loop.quiet_since())) StartSample();
  }

  // These two turn an exception into an error.
  absl::Status RunHandler() {
    try {
      return arguments_->Run(*method_.service, *this);
    } catch (...) {
      return OnException();
    }
  }
  absl::Status RunIntercepted(const std::vector<ServerInterceptor>& interceptors);

  // Keeps the status that a handler returned after it had deferred its call.
  void KeepHandlerError(const absl::Status& status) { handler_error_ = status; }

  // `Finish` tells the interceptors how the call ended.
  bool has_finishers() const { return !finishers_.empty(); }
  void Finish(const absl::Status& status) { RunFinishers(finishers_, status, reply()); }

  [[gnu::always_inline]] void CountAnswer(absl::StatusCode code) {
    if (meter_ == nullptr) return;
    meter_->CountAnswer(code);
    if (sample_.weight > 0) EndSample();
  }

  void Cancel();

  Connection& connection() const override;
  std::string_view method() const override { return method_.name(); }
  const Metadata& metadata() const override { return metadata_; }
  Metadata& reply_metadata() override { return reply_metadata_; }
  std::span<const Region> attachments() const override { return attachments_; }
  absl::Duration time_left() const override;
  bool cancelled() const override;
  void OnCancel(absl::AnyInvocable<void()> callback) override;
  Responder Defer() override;
  absl::Status AnswerWith(Future<> future) override;

  // Returns the same text as `method`, at an address that outlives the call.
  const std::string_view& name() const { return name_; }
  Ticket ticket() const { return ticket_; }
  bool deferred() const { return deferred_; }
  Stream* stream() const { return stream_.get(); }

  // Each is null if that side streams.
  Message* request() const { return request_; }
  Message* reply() const { return reply_; }

 private:
  friend class CallContextPool;

  const std::shared_ptr<Cancellation>& cancellation() const override { return cancellation_; }
  void Answer(std::optional<absl::Status> status) override;
  void Complete(const absl::Status& status);
  [[gnu::cold]] absl::Status OnException() const;
  [[gnu::noinline]] void TakeExtras(RequestExtras& extras);
  [[gnu::noinline]] void StartSample();
  [[gnu::noinline]] void EndSample();

  void Reset() {
    if (reply() != nullptr) reply()->Clear();
    if (has_extras_ || deferred_ || cancellation_.use_count() > 1 || !reply_metadata_.empty() ||
        !on_cancel_.empty() || !states().empty()) [[unlikely]] {
      ResetSlow();
    }
  }
  [[gnu::noinline]] void ResetSlow();

  const BoundMethod& method_;
  const std::unique_ptr<Arguments> arguments_;
  MethodMeter* const meter_;

  // These are cached, because each call would otherwise reach them through several pointers.
  const std::string_view& name_ = method_.handler->method->name;
  Message* const request_ = arguments_->request;
  Message* const reply_ = arguments_->reply;

  Session* session_ = nullptr;
  Ticket ticket_;
  TimePoint deadline_;
  MethodMeter::Sample sample_;
  Finishers finishers_;
  bool deferred_ = false;
  std::atomic<bool> cancelled_ = false;
  std::vector<Closure> on_cancel_;
  std::shared_ptr<Cancellation> cancellation_ = std::make_shared<Cancellation>();
  size_t request_size_ = 0;
  bool has_extras_ = false;  // It says whether the next four members are in use.
  Metadata metadata_;
  std::vector<Region> attachments_;
  std::shared_ptr<Stream> stream_;
  Quota::Share share_;
  Metadata reply_metadata_;
  absl::Status handler_error_;
};

}  // namespace darpc::internal
