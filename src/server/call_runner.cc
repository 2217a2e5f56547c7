// Queues a connection's calls, and starts their handlers.

#include "src/server/call_runner.h"

#include "src/base/errors.h"
#include "src/loop/driver.h"
#include "src/server/reactor.h"

namespace darpc::internal {
namespace {

// A call that waits for room for its reply looks this often, and then takes its chance.
constexpr Duration kReplyRoomInterval = std::chrono::milliseconds(5);
constexpr Duration kLongestWaitForReplyRoom = std::chrono::seconds(15);
constexpr Duration kWaitForAnothersReplies = std::chrono::seconds(1);

// A client cancels a call when its deadline passes, which by this side's estimate may be a little
// later.
constexpr Duration kCancelAheadOfDeadline = std::chrono::milliseconds(2);

// The coarse clock is good enough for a call that has more time left than this.
constexpr Duration kDistantDeadline = std::chrono::seconds(1);

// On a core that is behind, a request is still parsed from its slot if fewer calls and connections
// than this are ahead of it.
constexpr size_t kMostParsedAhead = 32;

}  // namespace

CallRunner::CallRunner(Reactor& reactor, Session& session, ServerProtocol& wire,
                       ServerEndpoint* native)
    : reactor_(reactor),
      session_(session),
      wire_(wire),
      native_(native),
      loop_(reactor.loop()),
      scheduler_(reactor.scheduler()),
      contexts_(reactor.contexts()),
      interceptors_(reactor.options().interceptors),
      few_deferred_((reactor.options().max_unfinished_calls + 1) / 2) {}

// Arrival.

[[gnu::flatten]] void CallRunner::OnRequest(const IncomingCall& call) {
  if (call.method != last_id_ || last_method_ == nullptr) [[unlikely]] {
    const BoundMethod* const method = reactor_.group().methods().Find(call.method);
    if (method == nullptr || method->handler->method->streaming != Streaming::kNone)
      return OnRequestSlow(call);
    last_id_ = call.method;
    last_method_ = method;
  }
  if (call.extras != nullptr || loop_.behind() || blocked_ || wire_.keeps_much()) [[unlikely]] {
    return OnRequestSlow(call);
  }
  Call context = contexts_.Take(*last_method_);
  context->Begin(session_, call, loop_.recent_time());
  ParseAndEnqueue(std::move(context), call.message);
}

// A call that is likely to wait stays serialised. That bounds its memory, and makes it cheap to
// shed.
void CallRunner::OnRequestSlow(const IncomingCall& call) {
  const BoundMethod* const found = reactor_.group().methods().Find(call.method);
  if (found == nullptr || call.streaming != found->handler->method->streaming)
    return RefuseMismatch(call, found);
  const BoundMethod& method = *found;
  const auto refuse = [&](const absl::Status& why) { wire_.Refuse(call.ticket, call.method, why); };
  if (wire_.closing()) return refuse(CancelledByCaller());
  if (ShouldShedOnArrival(call, method)) {
    reactor_.CountShed(method);
    return refuse(ShedError());
  }
  const bool in_pieces = call.extras != nullptr && !call.extras->large.message.bytes().empty();
  if (!in_pieces) {
    const absl::Status room =
        wire_.endpoint().account()->CheckRoom(CallContext::kOverhead + call.message.size());
    if (!room.ok()) return refuse(room);
  }

  Call context = contexts_.Take(method);
  context->Begin(session_, call, loop_.recent_time());
  if (call.extras != nullptr) context->TakeExtras(*call.extras);
  if (in_pieces) {
    if (call.message.size() <= kLargestUnaskedRequest) wire_.PauseIfShortOfMemory();
  } else if (blocked_ || scheduler_.flows() + queue_.size() > kMostParsedAhead) {
    context->KeepRequest({MessageBuffer(call.message)});
  } else {
    return ParseAndEnqueue(std::move(context), call.message);
  }
  wire_.Charge(context->footprint());
  Enqueue(std::move(context));
}

bool CallRunner::ShouldShedOnArrival(const IncomingCall& call, const BoundMethod& method) const {
  if (call.deadline == kNever || !scheduler_.overloaded()) return false;
  const TimePoint now = loop_.recent_time();
  return scheduler_.ShouldShedOnArrival(*this, call.deadline - now,
                                        contexts_.history(method).run_time.get(now));
}

void CallRunner::ParseAndEnqueue(Call context, Bytes request) {
  if (const Parsed parsed = context->ParseRequest(request); parsed != Parsed::kOk) [[unlikely]] {
    return RefuseUnparsable(std::move(context), parsed);
  }
  Enqueue(std::move(context));
}

void CallRunner::Enqueue(Call context) {
  queue_.PushBack(std::move(context));
  if (queue_.size() == 1 && !blocked_) scheduler_.Add(*this);
}

CallRunner::Call CallRunner::Dequeue(CallContext& context) {
  Call taken = queue_.Take(context);
  if (queue_.empty() && !blocked_) scheduler_.Remove(*this);
  return taken;
}

void CallRunner::RefuseMismatch(const IncomingCall& call, const BoundMethod* method) {
  wire_.Refuse(call.ticket, call.method,
               absl::UnimplementedError(method == nullptr
                                            ? "the server has no such method"
                                            : "the server's .proto differs on which side streams"));
}

void CallRunner::RefuseUnparsable(Call context, Parsed failure) {
  wire_.Refuse(
      context->ticket(), context->method_id(),
      ParseError(failure, absl::StatusCode::kInvalidArgument, "the request", *context->request()));
}

void CallRunner::Refuse(Call context, const absl::Status& why) {
  if (context->has_kept_request()) wire_.Refund(context->footprint());
  wire_.Refuse(context->ticket(), context->method_id(), why);
  CallContextPool::Return(std::move(context), 0);
}

// The start.

[[gnu::flatten]] void CallRunner::RunTurn() {
  loop_.set_running_flow(*coroutines_);
  while (in_heap()) {
    CallContext& next = queue_.front();
    MethodHistory& history = next.history();
    const bool plain = next.plain() && history.large_reply_size == 0 &&
                       deferred_.size() < few_deferred_ && !wire_.has_sent_large_reply();
    if (!plain && !PrepareToStart(next)) continue;
    Run(Dequeue(next));
    if (!scheduler_.CountCall(*this, history.run_time)) return;
  }
}

// Returns false if the call has left the queue, or has to wait.
bool CallRunner::PrepareToStart(CallContext& context) {
  const auto refuse = [&](const absl::Status& why) {
    Refuse(Dequeue(context), why);
    return false;
  };
  if (context.deadline() != kNever) {
    TimePoint now = std::max(loop_.clock().CoarseNow(), context.arrival());
    if (context.deadline() < now + kDistantDeadline) now = loop_.clock().Now();
    if (now >= context.deadline()) {
      scheduler_.OnDeadlineMissed();
      return refuse(ExpiredBeforeStart());
    }
    const Duration spare = context.deadline() - now - context.history().run_time.get(now);
    if (scheduler_.ShouldShedAtStart(*this, now - context.arrival(), spare) ||
        (context.history().defers && scheduler_.ShouldShedDeferring(*coroutines_, spare))) {
      reactor_.CountShed(context.bound_method());
      return refuse(ShedError());
    }
  }
  if (wire_.congested() || MustWaitForReplyRoom(context)) {
    Block();
    return false;
  }
  if (context.stream() == nullptr && !wire_.MayStart(queue_.size() - 1))
    return refuse(wire_.WhyNotStart());
  if (context.came_in_pieces() && context.has_kept_request()) {
    absl::StatusOr<Quota::Share> share = wire_.TakeQuota(context.request_size());
    if (!share.ok()) return refuse(share.status());
    context.KeepShare(*std::move(share));
  }
  return !context.has_kept_request() || ParseKeptRequest(context);
}

// The size of a reply is known only after the handler has run, when it is too late to wait. The
// method's last reply stands in for it. That may have been another client's, so the call waits only
// while replies are leaving, unless its own connection has had a large reply.
bool CallRunner::MustWaitForReplyRoom(CallContext& context) {
  size_t& expected = context.history().large_reply_size;
  if (expected > 0 && !wire_.endpoint().account()->CheckRoom(expected).ok()) {
    const TimePoint now = loop_.clock().Now();
    const uint64_t releases = wire_.endpoint().account()->budget().releases();
    if (std::exchange(releases_seen_, releases) != releases) awaits_reply_room_since_ = now;
    awaits_reply_room_since_ = std::min(awaits_reply_room_since_, now);
    const Duration longest = had_large_reply_ ? kLongestWaitForReplyRoom : kWaitForAnothersReplies;
    const bool has_time = now - context.arrival() < context.deadline() - now;
    if (has_time && now - awaits_reply_room_since_ < longest) {
      loop_.SetTimer(retry_timer_, now + kReplyRoomInterval);
      return true;
    }
  }
  awaits_reply_room_since_ = kNever;
  expected = 0;
  return false;
}

bool CallRunner::ParseKeptRequest(CallContext& context) {
  wire_.Refund(context.footprint());
  const WorkerPool* const codec = CodecFor(context.request_size());
  if (codec == nullptr) {
    const Parsed parsed = context.ParseKeptRequest();
    if (parsed != Parsed::kOk) RefuseUnparsable(Dequeue(context), parsed);
    return parsed == Parsed::kOk;
  }
  Call taken = Dequeue(context);
  running_ = &context;
  ++codec_jobs_;
  Block();
  codec->Run([&context] { return context.ParseKeptRequest(); })
      .Then([this, taken = std::move(taken)](const absl::StatusOr<Parsed>& parsed) mutable {
        const Loop::Hold hold(loop_);
        running_ = nullptr;
        if (const Parsed outcome = parsed.value_or(Parsed::kOutOfMemory); outcome != Parsed::kOk) {
          RefuseUnparsable(std::move(taken), outcome);
        } else if (taken->marked_cancelled()) {
          Refuse(std::move(taken), CancelledByCaller());
        } else {
          queue_.PushFront(std::move(taken));
        }
        OnCodecJobDone();
      });
  return false;
}

absl::Status CallRunner::RunHandler(CallContext& context) {
  const Loop::ApplicationScope scope(loop_, context.name());
  return intercepted_ ? context.RunIntercepted(interceptors_) : context.RunHandler();
}

void CallRunner::Run(Call context) {
  context->CountStart(loop_.quiet_since());
  running_ = context.get();
  const absl::Status status = RunHandler(*context);
  running_ = nullptr;
  if (!context->untouched() && (context->deferred() || context->stream() != nullptr)) [[unlikely]] {
    return AddDeferred(std::move(context), status);
  }
  Answer(std::move(context), status);
}

void CallRunner::Open() {
  open_ = wire_.accepting();
  Unblock();
}

void CallRunner::StopStarting() {
  open_ = false;
  retry_timer_.Stop();
  Block();
}

void CallRunner::Block() {
  if (!std::exchange(blocked_, true) && !queue_.empty()) scheduler_.Remove(*this);
}

// Any other reason to wait is found again when the call's turn comes.
void CallRunner::Unblock() {
  if (!open_ || codec_jobs_ > 0) return;
  if (std::exchange(blocked_, false) && !queue_.empty()) scheduler_.Add(*this);
}

const WorkerPool* CallRunner::CodecFor(size_t size) const {
  const size_t largest_on_core =
      reactor_.load() > 1 ? CodecPool::kHugeMessage : CodecPool::kHugeMessageOfLoneConnection;
  if (size <= largest_on_core || !loop_.driver().is_server_core()) return nullptr;
  return reactor_.codecs().workers();
}

void CallRunner::OnCodecJobDone() {
  --codec_jobs_;
  Unblock();
  session_.EndIfDone();
}

// Cancelling.

void CallRunner::OnCancel(Ticket ticket) {
  if (const auto found = deferred_.find(ticket); found != deferred_.end())
    return Cancel(*found->second);
  if (running_ != nullptr && running_->ticket() == ticket) return running_->MarkCancelled();
  if (CallContext* const waiting = queue_.Find(ticket)) {
    const bool expired = waiting->deadline() - loop_.recent_time() < kCancelAheadOfDeadline;
    if (expired) scheduler_.OnDeadlineMissed();
    Refuse(Dequeue(*waiting), expired ? ExpiredBeforeStart() : CancelledByCaller());
  }
}

void CallRunner::Cancel(CallContext& context) {
  context.MarkCancelled();
  session_.RunLater(
      [ticket = context.ticket()](Session& session) { session.calls().NotifyCancelled(ticket); });
}

void CallRunner::NotifyCancelled(Ticket ticket) {
  const auto found = deferred_.find(ticket);
  if (found == deferred_.end()) return;
  CallContext& context = *found->second;
  const Loop::ApplicationScope scope(loop_, RunningHandler::kContinuation);
  context.NotifyCancelled();
}

void CallRunner::UnacceptWaiting() {
  if (const std::optional<Ticket> first = queue_.FirstOfUnstarted()) wire_.Unaccept(*first);
}

void CallRunner::OnClosing() {
  StopStarting();
  while (!queue_.empty()) Refuse(Dequeue(queue_.front()), CancelledByCaller());
  if (running_ != nullptr) running_->MarkCancelled();
  for (const auto& [ticket, context] : deferred_) Cancel(*context);
}

std::string_view CallRunner::AnyDeferredMethod() const {
  return deferred_.empty() ? std::string_view() : deferred_.begin()->second->method();
}

}  // namespace darpc::internal
