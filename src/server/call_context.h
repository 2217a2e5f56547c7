#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "darpc/context.h"
#include "src/base/closure.h"
#include "src/base/list.h"
#include "src/base/shedding.h"
#include "src/loop/cancellation.h"
#include "src/protocol/interception.h"
#include "src/protocol/message.h"
#include "src/protocol/server_protocol.h"
#include "src/server/method_meter.h"
#include "src/server/method_table.h"

namespace darpc::internal {

class Session;

// What a core has learnt from a method's earlier calls.
struct MethodHistory {
  RunTimeEstimate run_time;
  size_t large_reply_size = 0;  // It is zero unless the last reply was large.
  bool defers = false;          // One of its calls has been deferred.
};

class CallContext;

// A CallContextPool's entry for one method. One thread allocates every core's pool, so the pools
// could otherwise share cache lines.
struct alignas(kCacheLine) SpareContexts {
  CallContext* first = nullptr;
  size_t count = 0;
  MethodHistory history;
};

// The server's Context: it holds a request and its reply from the call's arrival to its answer. A
// CallRunner owns it during a call, and a CallContextPool between calls of the same method, so its
// messages keep their memory. context.h says which threads may call it.
class CallContext final : public Context, public ListNode, private DeferredCall {
 public:
  // A call takes about this much memory, apart from its messages.
  static constexpr size_t kOverhead = 1024;

  // `meter` may be null.
  [[gnu::noinline]] CallContext(const BoundMethod& method, MethodMeter* meter,
                                SpareContexts& spares);
  [[gnu::noinline]] ~CallContext();

  // Destroys the context, except for its request and reply.
  static std::unique_ptr<Arguments> TakeMessages(std::unique_ptr<CallContext> context) {
    return std::move(context->arguments_);
  }

  void Begin(Session& session, const IncomingCall& call, TimePoint arrival) {
    session_ = &session;
    ticket_ = call.ticket;
    deadline_ = call.deadline;
    arrival_ = arrival;
    request_size_ = call.message.size();
  }
  void TakeExtras(RequestExtras& extras);

  Parsed ParseRequest(Bytes bytes) {
    return request_ != nullptr ? Parse(bytes, *request_) : Parsed::kOk;
  }

  // A request may also be kept serialised until its turn. Any one thread may then parse it.
  void KeepRequest(AccountedMessage request);
  bool has_kept_request() const { return has_kept_request_; }
  Parsed ParseKeptRequest();

  void KeepShare(Quota::Share share) { kept_.share = std::move(share); }

  // Returns the call's memory, apart from a request that came in pieces, which has its own charge.
  size_t footprint() const {
    if (!has_extras_) return kOverhead + request_size_;
    return kOverhead + (came_in_pieces_ ? 0 : request_size_) +
           PrivateAccess::EncodingOf(metadata_).size();
  }

  // Says whether the handler could start without any further check.
  bool plain() const { return deadline_ == kNever && !has_extras_; }

  // Says whether the call has used nothing but its two messages so far.
  bool untouched() const { return !touched_.load(std::memory_order_relaxed); }

  // Says whether the answer needs no more than the reply's bytes to be sent.
  bool has_bare_answer() const {
    return untouched() || (!has_extras_ && reply_metadata_.empty() && !has_finishers());
  }

  void CountStart(TimePoint recent) {
    if (meter_ != nullptr && meter_->CountCall(recent)) StartSample();
  }

  // These two turn an exception into an error.
  absl::Status RunHandler() {
    try {
      return arguments_->Run(*method_.service, *this);
    } catch (...) {
      return OnException();
    }
  }
  [[gnu::noinline]] absl::Status RunIntercepted(const std::vector<ServerInterceptor>& interceptors);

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

  // The first makes `cancelled` true, even while the handler runs. The second runs the callbacks.
  void MarkCancelled() {
    Touch();
    cancelled_.store(true, std::memory_order_relaxed);
  }
  void NotifyCancelled();
  bool marked_cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

  Connection& connection() const override;
  std::string_view method() const override { return method_.name(); }
  const Metadata& metadata() const override { return metadata_; }
  Metadata& reply_metadata() override {
    Touch();
    return reply_metadata_;
  }
  void SendInitialMetadata(const Metadata& metadata) override;
  std::span<const Region> attachments() const override { return attachments_; }
  absl::Duration time_left() const override;
  bool cancelled() const override;
  void OnCancel(absl::AnyInvocable<void()> callback) override;
  Responder Defer() override;
  absl::Status AnswerWith(Future<> future) override;

  // Returns the same text as `method`, at an address that outlives the call.
  const std::string_view& name() const { return name_; }
  const BoundMethod& bound_method() const { return method_; }
  MethodId method_id() const { return method_.handler->method->id; }
  MethodHistory& history() const { return spares_.history; }
  Ticket ticket() const { return ticket_; }
  TimePoint arrival() const { return arrival_; }
  TimePoint deadline() const { return deadline_; }
  size_t request_size() const { return request_size_; }
  bool came_in_pieces() const { return came_in_pieces_; }
  bool deferred() const { return deferred_; }
  Stream* stream() const { return stream_.get(); }

  // Each is null if that side streams.
  Message* request() const { return request_; }
  Message* reply() const { return reply_; }

 private:
  friend class CallContextPool;

  const std::shared_ptr<Cancellation>& cancellation() const override {
    Touch();
    return cancellation_;
  }
  void Answer(std::optional<absl::Status> status) override;
  void Complete(const absl::Status& status);
  [[gnu::cold, gnu::noinline]] absl::Status OnException() const;

  [[gnu::noinline]] void StartSample();
  [[gnu::noinline]] void EndSample();

  void Touch() const { touched_.store(true, std::memory_order_relaxed); }

  void Reset() {
    if (reply() != nullptr) reply()->Clear();
    if (!untouched() || !states().empty()) [[unlikely]] {
      ResetSlow();
    }
  }
  [[gnu::noinline]] void ResetSlow();

  const BoundMethod& method_;
  std::unique_ptr<Arguments> arguments_;
  MethodMeter* const meter_;
  SpareContexts& spares_;
  CallContext* next_spare_ = nullptr;

  // These are cached, because each call would otherwise reach them through several pointers.
  const std::string_view& name_ = method_.handler->method->name;
  Message* const request_ = arguments_->request;
  Message* const reply_ = arguments_->reply;

  Session* session_ = nullptr;
  Ticket ticket_;
  TimePoint deadline_;
  TimePoint arrival_;
  MethodMeter::Sample sample_;
  Finishers finishers_;
  bool deferred_ = false;
  std::atomic<bool> cancelled_ = false;
  mutable std::atomic<bool> touched_ = false;
  std::vector<Closure> on_cancel_;
  std::shared_ptr<Cancellation> cancellation_ = std::make_shared<Cancellation>();
  size_t request_size_ = 0;
  bool has_extras_ = false;  // It says whether the next six members are in use.
  bool came_in_pieces_ = false;
  bool has_kept_request_ = false;
  Metadata metadata_;
  std::vector<Region> attachments_;
  std::shared_ptr<Stream> stream_;
  AccountedMessage kept_;
  Metadata reply_metadata_;
  absl::Status handler_error_;
};

}  // namespace darpc::internal
