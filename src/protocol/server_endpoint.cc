#include "src/protocol/server_endpoint.h"

#include "src/base/errors.h"
#include "src/protocol/bulk_state.h"

namespace darpc::internal {

ServerEndpoint::ServerEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings,
                               Owner& owner)
    : Endpoint(loop, std::move(link), Side::kServer, LimitsOf(settings)),
      ServerProtocol(*this, settings, owner),
      key_exchange_(*this, Side::kServer, settings.keys) {
  if (!settings.keys.empty()) state_ = State::kProving;
}

absl::Status ServerEndpoint::Start() {
  DARPC_RETURN_IF_ERROR(StartLink());
  AwaitHandshake();
  return absl::OkStatus();
}

// Returns false if the frame is cut short.
[[gnu::always_inline]] inline bool ServerEndpoint::ReadRequest(const Frame& frame,
                                                               IncomingCall& call) {
  ByteReader reader(frame.payload);
  call.ticket = frame.ticket;
  if (!reader.Get(call.method)) return false;
  if ((frame.flags & FrameHeader::kDeadline) != 0) {
    int64_t sent = 0;
    int64_t timeout = 0;
    if (!reader.Get(sent, timeout)) return false;
    call.deadline = DeadlineOf(sent, Duration(timeout));
  }
  call.message = reader.rest();
  return true;
}

size_t ServerEndpoint::unsent_large_replies() const {
  const BulkState* const state = bulk_if_any();
  return state != nullptr ? state->outgoing.size() : 0;
}

// Takes a request of a single frame, if there is no reason to refuse it.
[[gnu::always_inline]] inline bool ServerEndpoint::TryPlainRequest(const Frame& frame) {
  // Streams are counted here too. That can only send a call to `OnRequest`, which counts exactly.
  const bool below_limit = unanswered() + unsent_answers() < max_unanswered_;
  const bool plain = frame.type == FrameType::kRequest &&
                     (frame.flags & ~FrameHeader::kDeadline) == FrameHeader::kEnd &&
                     state_ == State::kServing && accepting_ && headers().empty() &&
                     frame.ticket.generation() > last_accepted_.generation() && below_limit;
  if (!plain) return false;
  IncomingCall call;
  if (!ReadRequest(frame, call) || call.deadline == kExpired) return false;
  last_accepted_ = call.ticket;
  ++unanswered_;
  owner_.OnRequest(call);
  return true;
}

void ServerEndpoint::OnReceived(Bytes slot) {
  Receive(slot, [this](const Frame& frame) { return TryPlainRequest(frame); });
}

absl::Status ServerEndpoint::OnFrame(const Frame& frame) {
  if (!serving()) {
    if (state_ == State::kGreeting) return OnHello(frame);
    if (state_ == State::kProving) OnKeyFrame(frame);
    return absl::OkStatus();
  }
  switch (frame.type) {
    case FrameType::kRequest:
      return TryPlainRequest(frame) ? absl::OkStatus() : OnRequest(frame);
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

  AgreeOnFeatures(features);
  state_ = State::kAdmitting;
  EndHandshake();  // The client bounds its own wait for the answer.
  owner_.OnHello(AsText(reader.rest()), RedirectToken{frame.ticket.bits()});
  return absl::OkStatus();
}

void ServerEndpoint::Welcome() {
  if (state_ != State::kAdmitting) return;
  state_ = State::kServing;
  AllowGrowth();
  ByteWriter(Write({.type = FrameType::kWelcome}, kWelcomeSize))
      .Put(features())
      .Put(static_cast<uint32_t>(settings_.queue_depth))
      .Put(static_cast<uint16_t>(settings_.core))
      .Put(static_cast<uint16_t>(settings_.cores))
      .Put(static_cast<uint32_t>(settings_.max_message_size));
  StartProbing();
}

void ServerEndpoint::Redirect(int core, RedirectToken token) {
  state_ = State::kClosing;
  const FrameHeader header = {.type = FrameType::kRedirect,
                              .ticket = Ticket(static_cast<uint64_t>(token))};
  ByteWriter(Write(header, sizeof(uint16_t))).Put(static_cast<uint16_t>(core));
  Linger();
  owner_.OnClosing(absl::UnavailableError("redirected"));
}

// Requests.

[[gnu::noinline]] TimePoint ServerEndpoint::DeadlineOf(int64_t sent, Duration timeout) {
  // No handler runs while a slot is unpacked, so one clock read serves all its requests.
  if (std::exchange(slot_of_clock_read_, slots_received()) != slots_received())
    slot_time_ = loop().clock().Now();
  const TimePoint now = slot_time_;
  const TimePoint deadline =
      After(peer_clock_.EstimateArrival(sent, loop().quiet_since(), now), timeout);
  return deadline > now ? deadline : kExpired;
}

void ServerEndpoint::PauseIfShortOfMemory() {
  if (!account()->ShouldWait() || !has(kBackpressureFeature) || !serving()) return;
  if (backpressure().paused()) return;
  Write({.type = FrameType::kPause}, 0);
  backpressure().OnPaused();
}

Backpressure& ServerEndpoint::backpressure() {
  if (backpressure_ == nullptr) {
    backpressure_ = std::make_shared<Backpressure>(*this, bulk().incoming, [this](Ticket ticket) {
      Write({.type = FrameType::kProceed, .ticket = ticket}, 0);
    });
  }
  AwaitRoom();
  return *backpressure_;
}

absl::Status ServerEndpoint::OnRequest(const Frame& frame) {
  constexpr uint8_t kOptionalFlags =
      FrameHeader::kDeadline | FrameHeader::kMore | FrameHeader::kStreaming;
  IncomingCall call;
  if ((frame.flags & ~kOptionalFlags) != FrameHeader::kEnd)
    return BadFrame(frame, "a request has the wrong flags");
  if (!ReadRequest(frame, call)) return BadFrame(frame, "a request is cut short");
  if (call.ticket.generation() <= last_accepted_.generation())
    return ProtocolError("a request's ticket is not new");
  absl::StatusOr<CallHeaders> call_headers = headers().Take(frame.ticket);
  DARPC_RETURN_IF_ERROR(call_headers.status());
  if (!accepting_) return absl::OkStatus();  // The go-away or close tells the client.
  call.streaming = static_cast<Streaming>(frame.flags >> FrameHeader::kStreamingShift);
  last_accepted_ = call.ticket;
  if (const absl::Status refusal = Admit(call); !refusal.ok()) {
    Refuse(call, refusal);
    return absl::OkStatus();
  }

  RequestExtras extras;
  extras.metadata = std::move(call_headers->metadata);
  absl::Status status = TakeAttachments(call, call_headers->attachments, extras);
  if (call.streaming != Streaming::kNone) {
    extras.stream = OpenStream(call);
    bulk().streams.try_emplace(call.ticket, *this, call.ticket, extras.stream);
    resources_.try_emplace(call.ticket);
  }
  if (status.ok() && (frame.flags & FrameHeader::kMore) != 0) {
    status = AwaitPieces(call, std::move(extras));
  } else if (status.ok()) {
    call.extras = &extras;
    owner_.OnRequest(call);
  }
  if (!status.ok()) Refuse(call, status);
  return status;
}

absl::Status ServerEndpoint::TakeAttachments(const IncomingCall& call, OfferRange range,
                                             RequestExtras& extras) {
  if (range.count > 0) resources_[call.ticket] = range;
  for (size_t i = 0; i < range.count; ++i) {
    const std::optional<Offer> offer = bulk().transfers.Find(range[i]);
    if (!offer.has_value()) return ProtocolError("an attachment was not offered");
    bulk().transfers.SetDeadline(offer->id, call.deadline);
    extras.attachments.push_back(*offer);
  }
  return absl::OkStatus();
}

absl::Status ServerEndpoint::AwaitPieces(const IncomingCall& head, RequestExtras extras) {
  auto deliver = [this, call = head,
                  extras = std::move(extras)](absl::StatusOr<AccountedMessage> large) mutable {
    DeliverLarge(call, std::move(extras), std::move(large));
  };
  DARPC_RETURN_IF_ERROR(bulk().incoming.Expect(
      head.ticket, head.message, MessageAssembler::Kind::kOfCall, std::move(deliver)));
  uint32_t size = 0;
  if (ByteReader(head.message).Get(size) && size > kLargestUnaskedRequest &&
      has(kBackpressureFeature)) {
    backpressure().OnLargeRequest(head.ticket, size);
  }
  return absl::OkStatus();
}

void ServerEndpoint::OnCancel(Ticket ticket) {
  owner_.OnCancel(ticket);
  if (!has_bulk()) return;
  bulk().outgoing.Drop(ticket);
  bulk().incoming.Drop(ticket, CancelledByCaller());
}

// Answers.

void ServerEndpoint::SendMetadata(Ticket ticket, const Metadata& metadata) {
  if (state_ != State::kClosing) WriteHeaders(FrameType::kMetadata, ticket, metadata);
}

// Returns false if nobody would read the answer.
bool ServerEndpoint::PrepareAnswer(Ticket ticket) {
  if (!resources_.empty()) ReleaseResources(ticket);
  return state_ != State::kClosing;
}

void ServerEndpoint::SendLargeReply(Ticket ticket, AccountedMessage reply) {
  --unanswered_;
  if (!PrepareAnswer(ticket)) return;
  const Bytes bytes = reply.message.bytes();
  const FrameHeader head = {FrameType::kReply, FrameHeader::kEnd | FrameHeader::kMore, ticket};
  ByteWriter(Write(head, sizeof(uint32_t))).Put(static_cast<uint32_t>(bytes.size()));
  bulk().outgoing.Add(ticket, bytes, std::move(reply));
}

void ServerEndpoint::Fail(Ticket ticket, const absl::Status& status, Ran ran) {
  --unanswered_;
  if (!PrepareAnswer(ticket)) return;
  const uint8_t flags = FrameHeader::kEnd | (ran == Ran::kNo ? FrameHeader::kNotRun : 0);
  WriteStatus({FrameType::kError, flags, ticket}, status);
}

// This runs before the answer is written, so that the client need not revoke its attachments.
void ServerEndpoint::ReleaseResources(Ticket ticket) {
  const auto node = resources_.extract(ticket);
  if (!node) return;
  CloseStream(ticket);
  bulk().Forget(ticket, absl::CancelledError("the call has been answered"));
  const OfferRange attachments = node.mapped();
  for (size_t i = 0; i < attachments.count; ++i) bulk().transfers.Release(attachments[i]);
}

// Closing.

void ServerEndpoint::Unaccept(Ticket first) {
  accepting_ = false;
  if (first.generation() <= last_accepted_.generation())
    last_accepted_ = Ticket(0, first.generation() - 1);
}

void ServerEndpoint::GoAway() {
  if (state_ < State::kServing) return Close(ShuttingDown());
  if (state_ != State::kServing) return;
  state_ = State::kDraining;
  AwaitRoom();
  accepting_ = false;
  Write({.type = FrameType::kGoAway, .ticket = last_accepted_}, 0);
}

void ServerEndpoint::OnRoom() {
  if (backpressure_ != nullptr || state_ == State::kDraining) AwaitRoom();
  OnOutputSent();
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
    Linger();
  }
  owner_.OnClosing(why);
}

void ServerEndpoint::OnEnded(absl::Status why) {
  OnLinkClosed(why);
  if (has_bulk()) bulk().End(AsUnavailable(why));
  owner_.OnGone();
}

}  // namespace darpc::internal
