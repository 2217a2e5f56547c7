#include "src/protocol/server_endpoint.h"

#include "src/base/errors.h"
#include "src/protocol/bulk_state.h"
#include "src/protocol/message.h"

namespace darpc::internal {
namespace {

constexpr absl::Duration kLinger = absl::Milliseconds(500);

// Refusals wait in the backlog too. Only a client that keeps sending and never reads can pile up
// this many beyond its queue depth.
constexpr size_t kMaxUnreadRefusals = 65536;

absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

constexpr size_t kQuotasForDeferred = 4;

// This deadline marks a call that arrived too late.
constexpr TimePoint kExpired = TimePoint::min();

absl::Status CancelledByCaller() { return absl::CancelledError("the caller gave up"); }

absl::Status Expired() {
  return absl::DeadlineExceededError("the deadline passed before the handler's turn");
}

absl::Status AtLimit(int limit, std::string_view what, std::string_view option) {
  return absl::ResourceExhaustedError(
      Cat("the server has ", limit, " ", what, " of this connection, its limit (", option, ")"));
}

}  // namespace

ServerEndpoint::ServerEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings,
                               Owner& owner)
    : Endpoint(loop, std::move(link), Side::kServer,
               {static_cast<size_t>(settings.max_message_size),
                static_cast<size_t>(settings.max_unfinished_bytes)}),
      owner_(owner),
      settings_(settings),
      state_(settings.keys.empty() ? State::kGreeting : State::kProving),
      key_exchange_(*this, Side::kServer, settings.keys) {}

absl::Status ServerEndpoint::Start() {
  DARPC_RETURN_IF_ERROR(StartLink());
  SetTimer(settings_.handshake_timeout);
  return absl::OkStatus();
}

absl::Status ServerEndpoint::OnFrame(const Frame& frame) {
  return frame.type == FrameType::kRequest && serving() ? OnRequest(frame) : OnFrameSlow(frame);
}

[[gnu::noinline]] absl::Status ServerEndpoint::OnFrameSlow(const Frame& frame) {
  if (!serving()) {
    if (state_ == State::kGreeting) return OnHello(frame);
    if (state_ == State::kProving) OnKeyFrame(frame);
    return absl::OkStatus();
  }
  switch (frame.type) {
    case FrameType::kMetadata:
    case FrameType::kAttachments:
      return headers().Add(frame);
    case FrameType::kCancel:
      OnCancel(frame.ticket);
      return absl::OkStatus();
    case FrameType::kPing:
      // Any frame is a sign of life.
      if (backlog().empty()) Write({.type = FrameType::kPong}, 0);
      return absl::OkStatus();
    default:
      return OnCommonFrame(frame);
  }
}

void ServerEndpoint::OnKeyFrame(const Frame& frame) {
  const absl::StatusOr<const Key*> key = key_exchange_.OnFrame(frame);
  if (!key.ok()) return Close(key.status());
  key_ = *key;
  if (key_ != nullptr) state_ = State::kGreeting;
}

absl::Status ServerEndpoint::OnHello(const Frame& frame) {
  if (frame.type == FrameType::kChallenge && key_ == nullptr) {
    Close(absl::UnauthenticatedError("it has no key, so it cannot prove the client's"));
    return absl::OkStatus();
  }
  ByteReader reader(frame.payload);
  uint32_t features = 0;
  int64_t sent = 0;
  uint32_t message_size = 0;
  if (frame.type != FrameType::kHello) return BadFrame(frame, "the first frame is not a hello");
  if (!reader.Get(features, sent, message_size)) return BadFrame(frame, "a hello is cut short");
  AgreeOnMessageSize(message_size);
  peer_clock_.EstimateArrival(sent, loop().quiet_since(), loop().clock().Now());

  state_ = State::kServing;
  AllowGrowth();
  const absl::Status verdict =
      owner_.OnHello(AsText(reader.rest()), RedirectToken{frame.ticket.bits()});
  if (!verdict.ok()) Close(verdict);
  if (state_ == State::kClosing) return absl::OkStatus();
  ByteWriter(Write({.type = FrameType::kWelcome}, kWelcomeSize))
      .Put(kNoFeatures)
      .Put(static_cast<uint32_t>(settings_.queue_depth))
      .Put(static_cast<uint16_t>(settings_.core))
      .Put(static_cast<uint16_t>(settings_.cores))
      .Put(static_cast<uint32_t>(settings_.max_message_size));
  SetTimer(settings_.probe_interval);
  return absl::OkStatus();
}

void ServerEndpoint::Redirect(int core, RedirectToken token) {
  state_ = State::kClosing;
  const FrameHeader header = {.type = FrameType::kRedirect,
                              .ticket = Ticket(static_cast<uint64_t>(token))};
  ByteWriter(Write(header, sizeof(uint16_t))).Put(static_cast<uint16_t>(core));
  SetTimer(kLinger);
  owner_.OnClosing(absl::UnavailableError("redirected"));
}

// Requests.

[[gnu::always_inline]] inline absl::Status ServerEndpoint::OnRequest(const Frame& frame) {
  constexpr uint8_t kSlowPathFlags = FrameHeader::kMore | FrameHeader::kStreaming;
  ByteReader reader(frame.payload);
  IncomingCall call;
  call.ticket = frame.ticket;
  if ((frame.flags & ~(FrameHeader::kDeadline | kSlowPathFlags)) != FrameHeader::kEnd) {
    return BadFrame(frame, "a request has the wrong flags");
  }
  if (!reader.Get(call.method)) return BadFrame(frame, "a request is cut short");
  if ((frame.flags & FrameHeader::kDeadline) != 0) {
    int64_t sent = 0;
    int64_t timeout = 0;
    if (!reader.Get(sent, timeout)) return BadFrame(frame, "a request is cut short");
    call.deadline = DeadlineOf(sent, Duration(timeout));
  }
  call.message = reader.rest();
  if (call.ticket.generation() <= last_accepted_.generation()) {
    return ProtocolError("a request's ticket is not new");
  }
  if ((frame.flags & kSlowPathFlags) != 0 || !headers().empty()) [[unlikely]] {
    return OnRequestSlow(call, frame);
  }
  if (!accepting_) return absl::OkStatus();  // The go-away or close tells the client.
  if (const RefusalReason reason = Admit(call); reason != RefusalReason::kNone) [[unlikely]] {
    return RefuseUnadmitted(call, reason);
  }
  Dispatch(call);
  return absl::OkStatus();
}

[[gnu::noinline]] TimePoint ServerEndpoint::DeadlineOf(int64_t sent, Duration timeout) {
  const TimePoint now = loop().clock().Now();
  const TimePoint deadline =
      After(peer_clock_.EstimateArrival(sent, loop().quiet_since(), now), timeout);
  return deadline > now ? deadline : kExpired;
}

// Dispatches the call, or postpones it while unsent replies exceed the quota.
[[gnu::always_inline]] inline void ServerEndpoint::Dispatch(const IncomingCall& call) {
  const bool must_wait = has_bulk() && (!postponed_.empty() || congested());
  must_wait ? Postpone(call) : owner_.OnRequest(call);
}

void ServerEndpoint::Postpone(const IncomingCall& call) {
  Postponed& kept = postponed_.emplace_back(Postponed{call, {}});
  if (call.extras != nullptr) kept.extras = std::move(*call.extras);
  if (kept.extras.large.bytes().empty()) kept.extras.large = MessageBuffer(call.message);
}

// A single reply never postpones a call, however large it is.
bool ServerEndpoint::congested() { return bulk().unsent.spent() && bulk().outgoing.size() > 1; }

void ServerEndpoint::DispatchPostponed() {
  while (!postponed_.empty() && (state_ == State::kClosing || !congested())) {
    Postponed next = std::move(postponed_.front());
    postponed_.pop_front();
    if (state_ == State::kClosing || next.cancelled) {
      Refuse(next.call, CancelledByCaller());
      continue;
    }
    if (next.call.deadline <= loop().clock().Now()) {
      Refuse(next.call, Expired());
      continue;
    }
    next.call.message = next.extras.large.bytes();
    next.call.extras = &next.extras;
    owner_.OnRequest(next.call);
  }
}

absl::Status ServerEndpoint::OnRequestSlow(IncomingCall& call, const Frame& frame) {
  absl::StatusOr<CallHeaders> call_headers = headers().Take(frame.ticket);
  DARPC_RETURN_IF_ERROR(call_headers.status());
  if (!accepting_) return absl::OkStatus();
  call.streaming = static_cast<Streaming>(frame.flags >> FrameHeader::kStreamingShift);
  if (const RefusalReason reason = Admit(call); reason != RefusalReason::kNone) {
    return RefuseUnadmitted(call, reason);
  }

  RequestExtras extras;
  extras.metadata = std::move(call_headers->metadata);
  absl::Status status = TakeAttachments(call, call_headers->attachments, extras);
  if (call.streaming != Streaming::kNone) OpenStream(call, extras);
  if (status.ok() && (frame.flags & FrameHeader::kMore) != 0) {
    status = AwaitPieces(call, std::move(extras));
  } else if (status.ok()) {
    call.extras = &extras;
    Dispatch(call);
  }
  if (!status.ok()) Refuse(call, status);
  return status;
}

// Counts the call, which must then be answered.
[[gnu::always_inline]] inline ServerEndpoint::RefusalReason ServerEndpoint::Admit(
    const IncomingCall& call) {
  last_accepted_ = call.ticket;
  const bool at_limit = unfinished() >= static_cast<size_t>(settings_.max_unfinished_calls);
  ++unanswered_;
  if (call.streaming != Streaming::kNone) {
    if (std::cmp_greater_equal(bulk().streams.size(), settings_.max_streams)) {
      return RefusalReason::kTooManyStreams;
    }
  } else if (at_limit) {
    return RefusalReason::kTooManyCalls;
  }
  return call.deadline == kExpired ? RefusalReason::kExpired : RefusalReason::kNone;
}

[[gnu::always_inline]] inline size_t ServerEndpoint::unfinished() {
  const size_t count = unanswered() + backlog().messages();
  return has_bulk() ? count + bulk().outgoing.size() - bulk().streams.size() : count;
}

void ServerEndpoint::Refuse(const IncomingCall& call, const absl::Status& why) {
  owner_.OnRefused(call.method, why.code());
  Fail(call.ticket, why, Ran::kNo);
}

absl::Status ServerEndpoint::RefuseUnadmitted(const IncomingCall& call, RefusalReason reason) {
  if (reason == RefusalReason::kTooManyStreams) {
    Refuse(call, AtLimit(settings_.max_streams, "streams", "max_streams"));
  } else if (reason == RefusalReason::kTooManyCalls) {
    Refuse(call,
           AtLimit(settings_.max_unfinished_calls, "unfinished calls", "max_unfinished_calls"));
  } else {
    Refuse(call, Expired());
  }
  if (unfinished() <= settings_.max_unfinished_calls + kMaxUnreadRefusals + 1) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError("the client does not read its replies");
}

absl::Status ServerEndpoint::TakeAttachments(const IncomingCall& call, OfferRange range,
                                             RequestExtras& extras) {
  if (range.count > 0) resources_[call.ticket].attachments = range;
  for (size_t i = 0; i < range.count; ++i) {
    const std::optional<Offer> offer = bulk().transfers.Find(range[i]);
    if (!offer.has_value()) return ProtocolError("an attachment was not offered");
    bulk().transfers.SetDeadline(offer->id, call.deadline);
    extras.attachments.push_back(*offer);
  }
  return absl::OkStatus();
}

void ServerEndpoint::OpenStream(const IncomingCall& call, RequestExtras& extras) {
  extras.stream = std::make_shared<Stream>(loop().shared_from_this(), max_message_size(),
                                           Side::kServer, call.streaming);
  extras.stream->Attach(*this, call.ticket);
  bulk().streams.emplace(call.ticket, extras.stream);
  std::unique_ptr<Timer>& timer = resources_[call.ticket].stream_deadline;
  if (call.deadline == kNever) return;
  timer = std::make_unique<Timer>([&stream = *extras.stream] {
    stream.End(absl::DeadlineExceededError("the call's deadline has passed"));
  });
  loop().SetTimer(*timer, call.deadline);
}

absl::Status ServerEndpoint::AwaitPieces(const IncomingCall& head, RequestExtras extras) {
  return bulk().incoming.Expect(head.ticket, head.message, MessageAssembler::Kind::kOfCall,
                                [this, call = head, extras = std::move(extras)](
                                    absl::StatusOr<AccountedMessage> large) mutable {
                                  if (large.ok() && call.deadline <= loop().clock().Now()) {
                                    large = Expired();
                                  }
                                  if (!large.ok()) return Refuse(call, large.status());
                                  extras.large = std::move(large->message);
                                  call.message = extras.large.bytes();
                                  extras.share = std::move(large->share);
                                  call.extras = &extras;
                                  Dispatch(call);
                                });
}

void ServerEndpoint::OnCancel(Ticket ticket) {
  owner_.OnCancel(ticket);
  if (!has_bulk()) return;
  const auto has_ticket = [ticket](const Postponed& kept) { return kept.call.ticket == ticket; };
  if (const auto kept = std::ranges::find_if(postponed_, has_ticket); kept != postponed_.end()) {
    kept->cancelled = true;
  }
  bulk().outgoing.Drop(ticket);
  bulk().incoming.Drop(ticket, CancelledByCaller());
}

// Answers.

void ServerEndpoint::SendMetadata(Ticket ticket, const Metadata& metadata) {
  if (state_ != State::kClosing) WriteHeaders(FrameType::kMetadata, ticket, metadata);
}

absl::Status ServerEndpoint::CheckReply(size_t size) {
  if (IsSmall(size)) return absl::OkStatus();
  if (size > max_message_size()) return TooLarge("the reply", size, max_message_size());
  // Calls that were deferred before the congestion may still be answered, up to a higher limit.
  if (!congested() || !bulk().unsent.spent(kQuotasForDeferred)) return absl::OkStatus();
  return QuotaSpent("replies", bulk().unsent.limit());
}

std::byte* ServerEndpoint::ReplySlow(Ticket ticket, size_t size) {
  if (!resources_.empty()) ReleaseResources(ticket);
  if (state_ == State::kClosing) return nullptr;
  if (size <= slot_capacity()) return Write({FrameType::kReply, FrameHeader::kEnd, ticket}, size);
  const FrameHeader head = {FrameType::kReply, FrameHeader::kEnd | FrameHeader::kMore, ticket};
  ByteWriter(Write(head, sizeof(uint32_t))).Put(static_cast<uint32_t>(size));
  AccountedMessage large = {.message = {}, .share = bulk().unsent.Take(size)};
  std::byte* const message = large.message.Reset(size);
  bulk().outgoing.Add(ticket, {message, size}, std::move(large));
  return message;
}

void ServerEndpoint::Fail(Ticket ticket, const absl::Status& status, Ran ran) {
  --unanswered_;
  if (!resources_.empty()) ReleaseResources(ticket);
  if (state_ == State::kClosing) return;
  const uint8_t flags = FrameHeader::kEnd | (ran == Ran::kNo ? FrameHeader::kNotRun : 0);
  WriteStatus({FrameType::kError, flags, ticket}, status);
}

// This runs before the answer is written, so that the client need not revoke its attachments.
void ServerEndpoint::ReleaseResources(Ticket ticket) {
  const auto node = resources_.extract(ticket);
  if (!node) return;
  const absl::Status answered = absl::CancelledError("the call has been answered");
  if (const auto found = bulk().streams.find(ticket); found != bulk().streams.end()) {
    found->second->End(answered);
  }
  bulk().Forget(ticket, answered);
  const OfferRange attachments = node.mapped().attachments;
  for (size_t i = 0; i < attachments.count; ++i) bulk().transfers.Release(attachments[i]);
}

// Closing.

void ServerEndpoint::GoAway() {
  if (state_ == State::kProving || state_ == State::kGreeting) return Close(ShuttingDown());
  if (state_ != State::kServing) return;
  state_ = State::kDraining;
  accepting_ = false;
  Write({.type = FrameType::kGoAway, .ticket = last_accepted_}, 0);
}

void ServerEndpoint::OnRoom() {
  if (!postponed_.empty()) DispatchPostponed();
  if (state_ != State::kDraining || unanswered() > 0 || has_sources()) return;
  // Only the client knows whether its device is using a grant, so the client has to hang up.
  if (!has_bulk() || bulk().offers.empty()) Close(ShuttingDown());
}

void ServerEndpoint::Close(const absl::Status& why) {
  if (std::exchange(state_, State::kClosing) == State::kClosing) return;
  if (slots_received() == 0) {
    Abort(why);  // The client speaks first, and may not have its receives posted yet.
  } else {
    WriteStatus({.type = FrameType::kClose, .ticket = last_accepted_}, why);
    SetTimer(kLinger);
  }
  owner_.OnClosing(why);
}

void ServerEndpoint::OnEnded(absl::Status why) {
  timer_.Stop();
  if (std::exchange(state_, State::kClosing) != State::kClosing) owner_.OnClosing(why);
  DispatchPostponed();
  if (has_bulk()) bulk().End(AsUnavailable(why));
  owner_.OnGone();
}

void ServerEndpoint::OnTimer() {
  switch (state_) {
    case State::kProving:
    case State::kGreeting:
      return Abort(absl::DeadlineExceededError("the client did not greet in time"));
    case State::kServing:
    case State::kDraining:
      // An idle client may not be polling, so it cannot be pinged.
      if (std::exchange(slots_at_last_probe_, slots_received()) == slots_received()) link().Probe();
      return SetTimer(settings_.probe_interval);
    case State::kClosing:
      return Abort(absl::UnavailableError("the client did not hang up"));
  }
}

void ServerEndpoint::SetTimer(absl::Duration delay) {
  loop().SetTimer(timer_, After(loop().clock().Now(), delay));
}

}  // namespace darpc::internal
