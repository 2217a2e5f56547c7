#include "src/protocol/client_endpoint.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/protocol/bulk_state.h"

namespace darpc::internal {
namespace {

uint8_t FlagsOf(const OutgoingCall& call) {
  return FrameHeader::kEnd | (call.deadline != kNever ? FrameHeader::kDeadline : 0);
}

size_t PrefixSize(const OutgoingCall& call) {
  return sizeof(MethodId) + (call.deadline != kNever ? kDeadlineSize : 0);
}

CallExtras& ExtrasOf(OutgoingCall& call) {
  if (call.extras == nullptr) call.extras = std::make_unique<CallExtras>();
  return *call.extras;
}

}  // namespace

ClientEndpoint::ClientEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings,
                               Owner& owner)
    : Endpoint(loop, std::move(link), Side::kClient,
               {static_cast<size_t>(settings.max_message_size), SIZE_MAX}),
      ClientProtocol(*this, settings, owner),
      key_exchange_(*this, Side::kClient, {settings.key, settings.key != nullptr ? 1U : 0U}) {
  if (settings.key != nullptr) state_ = State::kProving;
}

absl::Status ClientEndpoint::Start(std::string_view greeting, RedirectToken token) {
  if (greeting.size() > slot_capacity()) {
    return absl::InvalidArgumentError(Cat("the greeting is ", greeting.size(),
                                          " bytes, but this connection's slots hold ",
                                          slot_capacity(), "; raise link.slot_size"));
  }
  DARPC_RETURN_IF_ERROR(StartLink());
  greeting_ = greeting;
  token_ = token;
  if (state_ == State::kGreeting) {
    SendHello();
  } else if (absl::Status status = key_exchange_.SendChallenge(); !status.ok()) {
    Abort(std::move(status));
  }
  return absl::OkStatus();
}

absl::Status ClientEndpoint::OnKeyFrame(const Frame& frame) {
  if (frame.type == FrameType::kClose) return OnClose(frame);
  const absl::StatusOr<const Key*> key = key_exchange_.OnFrame(frame);
  if (!key.ok()) return WithCause(ConnectFailure::kRejected, key.status());
  if (*key != nullptr) SendHello();
  return absl::OkStatus();
}

void ClientEndpoint::SendHello() {
  state_ = State::kGreeting;
  AllowGrowth();
  ByteWriter(Write({.type = FrameType::kHello, .ticket = Ticket(static_cast<uint64_t>(token_))},
                   kHelloPrefixSize + greeting_.size()))
      .Put(kAllFeatures)
      .Put(loop().clock().Now().time_since_epoch().count())
      .Put(static_cast<uint32_t>(max_message_size()))
      .Put(AsBytes(greeting_));
}

// Sending.

absl::Status ClientEndpoint::CheckCall(const OutgoingCall& call) const {
  const size_t count = call.extras != nullptr ? call.extras->attachments.size() : 0;
  if (has(kBulkFeature) || count <= kMaxAttachmentsWithoutBulkFeature) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      Cat("the call has ", count, " attachments, and the server takes ",
          kMaxAttachmentsWithoutBulkFeature, "; upgrade the server"));
}

std::byte* ClientEndpoint::TrySend(OutgoingCall& call, size_t size) {
  WatchPeer();
  if (!call.metadata.empty()) return HasRoomFor(call) ? SendWithHeaders(call, size, 0) : nullptr;
  std::byte* const payload = TryStartFrame(call, FlagsOf(call), PrefixSize(call) + size);
  return payload != nullptr ? StartRequest(call, payload) : nullptr;
}

bool ClientEndpoint::TrySend(OutgoingCall& call, Bytes request) {
  const bool large = request.size() > slot_capacity();
  if (!large && call.extras == nullptr) [[likely]] {
    std::byte* const message = TrySend(call, request.size());
    if (message != nullptr) ByteWriter(message).Put(request);
    return message != nullptr;
  }
  WatchPeer();
  const CallExtras& extras = ExtrasOf(call);
  if (!HasRoomFor(call)) return false;
  const uint8_t flags = static_cast<uint8_t>(call.method->streaming)
                        << FrameHeader::kStreamingShift;
  if (large) {
    const auto size = static_cast<uint32_t>(request.size());
    ByteWriter(SendWithHeaders(call, sizeof size, flags | FrameHeader::kMore)).Put(size);
    const bool must_ask = has(kBackpressureFeature) && size > kLargestUnaskedRequest;
    must_ask ? bulk().outgoing.AddWaiting(call.ticket, request)
             : bulk().outgoing.Add(call.ticket, request);
  } else {
    ByteWriter(SendWithHeaders(call, request.size(), flags)).Put(request);
  }
  if (extras.stream != nullptr) OpenStream(call);
  return true;
}

// A call with several frames may overflow into the backlog, which takes one such call at a time.
bool ClientEndpoint::HasRoomFor(const OutgoingCall& call) {
  const bool counts_in_depth = call.method->streaming == Streaming::kNone;
  if (tickets_.size() >= (counts_in_depth ? ticket_limit_ : kMaxQueueDepth) ||
      (call.extras != nullptr && bulk().offers.room() < call.extras->attachments.size())) {
    AwaitRoom();
    return false;
  }
  return HasSlot();
}

void ClientEndpoint::UpdateTicketLimit() {
  ticket_limit_ = paused_ ? 0 : std::min<size_t>(queue_depth_ + streams_, kMaxQueueDepth);
}

std::byte* ClientEndpoint::SendWithHeaders(OutgoingCall& call, size_t size, uint8_t flags) {
  call.connection = this;
  call.ticket = tickets_.Issue(call);
  if (call.extras != nullptr && !call.extras->attachments.empty()) OfferAttachments(call);
  WriteHeaders(FrameType::kMetadata, call.ticket, call.metadata);
  flags |= FlagsOf(call);
  return StartRequest(call,
                      Write({FrameType::kRequest, flags, call.ticket}, PrefixSize(call) + size));
}

void ClientEndpoint::OfferAttachments(OutgoingCall& call) {
  OfferRange& range = call.extras->offers;
  // A streaming call may refill an attachment, and tell the server so in a message.
  size_t room_for_content =
      has(kBulkFeature) && call.extras->stream == nullptr ? kMaxContentSize : 0;
  for (const auto& [buffer, access] : call.extras->attachments) {
    const bool with_content = access == Access::kRead && buffer.size() <= room_for_content;
    if (with_content) room_for_content -= buffer.size();
    const OfferId id = with_content ? bulk().offers.OpenWithContent(buffer, call.extras->guard).id
                                    : bulk().offers.Open(buffer, access, call.extras->guard).id;
    if (range.count++ == 0) range.first = id;
  }
  ByteWriter(Write({.type = FrameType::kAttachments, .ticket = call.ticket}, kAttachmentsSize))
      .Put(range.first)
      .Put(range.count);
}

void ClientEndpoint::OpenStream(OutgoingCall& call) {
  ++streams_;
  UpdateTicketLimit();
  const auto on_failure = [this, &call](const absl::Status& why) {
    Withdraw(call);
    owner_.OnError(call, Prefixed(call.method->name, why));
  };
  bulk().streams.try_emplace(call.ticket, *this, call.ticket, call.extras->stream, on_failure);
}

// Writes the fields that precede the message, and returns where the message goes.
inline std::byte* ClientEndpoint::StartRequest(const OutgoingCall& call, std::byte* payload) const {
  ByteWriter writer(payload);
  writer.Put(call.method->id);
  if (call.deadline != kNever) {
    const TimePoint now = loop().clock().Now();
    writer.Put(now.time_since_epoch().count()).Put((std::max(call.deadline, now) - now).count());
  }
  return writer.next();
}

void ClientEndpoint::Withdraw(OutgoingCall& call) {
  Write({.type = FrameType::kCancel, .ticket = call.ticket}, 0);
  tickets_.Release(call.ticket);
  DetachCall(call);
}

// The call's ticket must have been released.
inline void ClientEndpoint::DetachCall(OutgoingCall& call) {
  call.connection = nullptr;
  if (call.extras != nullptr) [[unlikely]] {
    ReleaseExtras(call);
  }
}

void ClientEndpoint::ReleaseExtras(OutgoingCall& call) {
  CallExtras& extras = *call.extras;
  if (extras.stream != nullptr) --streams_;
  UpdateTicketLimit();
  if (has_bulk()) bulk().Forget(call.ticket, absl::CancelledError());
  const OfferRange offers = std::exchange(extras.offers, {});
  extras.answered = false;
  extras.revoking += offers.count;
  for (size_t i = 0; i < offers.count; ++i) {
    // The future may have been dropped, but a buffer's release callback still has to run.
    loop().AddDemand(1);
    bulk().offers.Revoke(offers[i], [&loop = loop(), &extras] {
      loop.AddDemand(-1);
      if (--extras.revoking == 0 && extras.on_revoked) std::exchange(extras.on_revoked, nullptr)();
    });
  }
}

// Receiving.

// Only a call that was sent has a ticket, so finding the ticket shows that the handshake is over.
[[gnu::always_inline]] inline bool ClientEndpoint::TryPlainReply(const Frame& frame) {
  if (frame.type != FrameType::kReply || frame.flags != FrameHeader::kEnd || !headers().empty())
    return false;
  OutgoingCall* const call = tickets_.Find(frame.ticket);
  if (call == nullptr || call->extras != nullptr) return false;
  tickets_.Release(frame.ticket);
  call->connection = nullptr;
  owner_.OnReply(*call, frame.payload);
  return true;
}

void ClientEndpoint::OnReceived(Bytes slot) {
  Receive(slot, [this](const Frame& frame) { return TryPlainReply(frame); });
}

absl::Status ClientEndpoint::OnFrame(const Frame& frame) {
  if (TryPlainReply(frame)) return absl::OkStatus();
  if (state_ == State::kProving) return OnKeyFrame(frame);
  switch (frame.type) {
    case FrameType::kReply:
    case FrameType::kError:
      return OnAnswer(frame);
    case FrameType::kWelcome:
      return OnWelcome(frame);
    case FrameType::kPong:
      return absl::OkStatus();
    case FrameType::kGoAway:
      RetireAfter(frame.ticket, absl::UnavailableError("the server is shutting down"),
                  Loss::kGoAway);
      return absl::OkStatus();
    case FrameType::kClose:
      return OnClose(frame);
    case FrameType::kMetadata:
    case FrameType::kPayloads:
      return headers().Add(frame);
    case FrameType::kRedirect:
      return OnRedirect(frame);
    case FrameType::kPause:
    case FrameType::kProceed:
      return OnBackpressure(frame);
    default:
      return OnCommonFrame(frame);
  }
}

absl::Status ClientEndpoint::OnWelcome(const Frame& frame) {
  uint32_t features = 0;
  uint32_t queue_depth = 0;
  uint32_t message_size = 0;
  if (state_ != State::kGreeting) return BadFrame(frame);
  if (!ByteReader(frame.payload)
           .Get(features, queue_depth, server_core_, server_cores_, message_size)) {
    return BadFrame(frame, "a welcome is cut short");
  }
  if (queue_depth == 0) return ProtocolError("a welcome has a queue depth of zero");
  if (server_core_ >= server_cores_) {
    return ProtocolError("a welcome names a core that there is not");
  }
  queue_depth_ = std::min<size_t>(queue_depth_, queue_depth);
  AgreeOnMessageSize(message_size);
  AgreeOnFeatures(features);
  UpdateTicketLimit();
  state_ = State::kReady;
  owner_.OnReady();
  return absl::OkStatus();
}

absl::Status ClientEndpoint::OnRedirect(const Frame& frame) {
  uint16_t core = 0;
  if (state_ != State::kGreeting) return BadFrame(frame);
  if (!ByteReader(frame.payload).Get(core)) return BadFrame(frame, "a redirect is cut short");
  state_ = State::kRetired;
  Abort(absl::UnavailableError("redirected"));
  owner_.OnRedirected(core, RedirectToken{frame.ticket.bits()});
  return absl::OkStatus();
}

absl::Status ClientEndpoint::OnBackpressure(const Frame& frame) {
  if (!has(kBackpressureFeature)) return BadFrame(frame);
  if (frame.type == FrameType::kProceed && frame.ticket != kAllCalls) {
    bulk().outgoing.Proceed(frame.ticket);
  } else {
    paused_ = frame.type == FrameType::kPause;
    UpdateTicketLimit();
    bulk().outgoing.set_paused(paused_);
  }
  return absl::OkStatus();
}

absl::Status ClientEndpoint::OnAnswer(const Frame& frame) {
  const bool is_reply = frame.type == FrameType::kReply;
  if ((frame.flags & ~(is_reply ? FrameHeader::kMore : FrameHeader::kNotRun)) !=
      FrameHeader::kEnd) {
    return BadFrame(frame, "an answer has the wrong flags");
  }
  absl::StatusOr<CallHeaders> call_headers = headers().Take(frame.ticket);
  DARPC_RETURN_IF_ERROR(call_headers.status());
  OutgoingCall* const call = tickets_.Find(frame.ticket);
  if (call == nullptr) return absl::OkStatus();  // The call was withdrawn.
  if (std::exchange(ExtrasOf(*call).answered, true)) {
    return ProtocolError("a call is answered twice");
  }
  call->answer_metadata = std::move(call_headers->metadata);
  if (has_bulk()) bulk().Forget(frame.ticket, absl::CancelledError());

  if ((frame.flags & FrameHeader::kMore) != 0) {
    return bulk().incoming.Expect(frame.ticket, frame.payload, MessageAssembler::Kind::kOfCall,
                                  [this, call](absl::StatusOr<AccountedMessage> assembled) {
                                    if (assembled.ok()) {
                                      CompleteCall(*call, std::move(assembled->message));
                                    } else if (absl::IsResourceExhausted(assembled.status())) {
                                      CompleteCall(
                                          *call, Prefixed(call->method->name, assembled.status()));
                                    }
                                  });
  }
  if (is_reply) {
    CompleteCall(*call, MessageBuffer(frame.payload));
  } else {
    const bool refused = (frame.flags & FrameHeader::kNotRun) != 0;
    const absl::Status status = ReadStatus(frame.payload, *call_headers);
    CompleteCall(*call, refused ? Refusal(*call, status) : status);
  }
  return absl::OkStatus();
}

void ClientEndpoint::CompleteCall(OutgoingCall& call, absl::StatusOr<MessageBuffer> answer) {
  tickets_.Release(call.ticket);
  DetachCall(call);
  answer.ok() ? owner_.OnBufferedReply(call, *std::move(answer))
              : owner_.OnError(call, std::move(answer).status());
}

absl::Status ClientEndpoint::OnClose(const Frame& frame) {
  const absl::StatusOr<CallHeaders> call_headers = headers().Take(frame.ticket);
  DARPC_RETURN_IF_ERROR(call_headers.status());
  const absl::Status reason = ReadStatus(frame.payload, *call_headers);
  const absl::Status why =
      connecting() ? Rejection(reason) : Prefixed("the server closed the connection", reason);
  RetireAfter(frame.ticket, why, Loss::kConnectionEnded);
  Abort(why);
  return absl::OkStatus();
}

void ClientEndpoint::OnRoom() {
  if (state_ == State::kReady) {
    owner_.OnRoom();
  } else if (state_ == State::kRetired && tickets_.size() == 0 &&
             !(has_bulk() && bulk().transfers.in_use())) {
    Abort(absl::UnavailableError("the connection has drained"));
  } else if (state_ == State::kRetired) {
    AwaitRoom();
  }
}

void ClientEndpoint::RetireAfter(Ticket last_accepted, const absl::Status& why, Loss loss) {
  Retire(why);
  FailCallsAfter(last_accepted.generation(), NotRun(AsUnavailable(why)), loss);
}

void ClientEndpoint::OnEnded(absl::Status why) {
  const absl::Status lost = OnLinkClosed(std::move(why));
  if (has_bulk()) bulk().End(lost);
  FailCallsAfter(0, lost, Loss::kConnectionEnded);
  owner_.OnGone(*this);
}

void ClientEndpoint::AwaitDrain() {
  AwaitRoom();
  if (!ended()) FlushLater();
}

void ClientEndpoint::FailCallsAfter(uint64_t after_generation, const absl::Status& why, Loss loss) {
  const std::vector<OutgoingCall*> calls = tickets_.ReleaseAfter(after_generation);
  for (OutgoingCall* call : calls) DetachCall(*call);
  for (OutgoingCall* call : calls) owner_.OnLost(*call, why, loss);
}

// Checking liveness.

// The device's progress counts, since a region can be reached while its server is stopped.
uint64_t ClientEndpoint::signs_of_life() {
  return slots_received() + (has_bulk() ? bulk().transfers.progress() : 0);
}

bool ClientEndpoint::awaits_server() {
  const bool owed = has_bulk() && (bulk().transfers.waiting() || bulk().offers.closing());
  return tickets_.size() > 0 || starved() || paused_ || owed;
}

}  // namespace darpc::internal
