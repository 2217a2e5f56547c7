#include "src/protocol/client_endpoint.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/protocol/bulk_state.h"

namespace darpc::internal {
namespace {

// Silence is counted in checks, so time that the client spends paused does not count. The client
// gives up between 80% and 90% of the timeout after the server's last sign of life.
constexpr int kChecksPerTimeout = 10;
constexpr int kSilentChecksToGiveUp = 8;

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
      owner_(owner),
      liveness_timeout_(settings.liveness_timeout),
      state_(settings.key != nullptr ? State::kProving : State::kGreeting),
      key_exchange_(*this, Side::kClient, {settings.key, settings.key != nullptr ? 1U : 0U}),
      queue_depth_(settings.queue_depth) {}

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
      .Put(kNoFeatures)
      .Put(loop().clock().Now().time_since_epoch().count())
      .Put(static_cast<uint32_t>(max_message_size()))
      .Put(AsBytes(greeting_));
}

// Sending.

std::byte* ClientEndpoint::TrySendWithPrefixes(OutgoingCall& call, size_t size) {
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
    bulk().outgoing.Add(call.ticket, request);
  } else {
    ByteWriter(SendWithHeaders(call, request.size(), flags)).Put(request);
  }
  if (extras.stream != nullptr) OpenStream(call);
  return true;
}

// A call with several frames may overflow into the backlog, which takes one such call at a time.
bool ClientEndpoint::HasRoomFor(const OutgoingCall& call) {
  const bool counts_in_depth = call.method->streaming == Streaming::kNone;
  if ((counts_in_depth && free_capacity() == 0) || tickets_.size() == kMaxQueueDepth) return false;
  if (call.extras != nullptr && bulk().offers.room() < call.extras->attachments.size()) {
    return false;
  }
  return HasSlot();
}

std::byte* ClientEndpoint::SendWithHeaders(OutgoingCall& call, size_t size, uint8_t flags) {
  call.endpoint = this;
  call.ticket = tickets_.Issue(call);
  if (call.extras != nullptr && !call.extras->attachments.empty()) OfferAttachments(call);
  WriteHeaders(FrameType::kMetadata, call.ticket, call.metadata);
  flags |= FlagsOf(call);
  return StartRequest(call,
                      Write({FrameType::kRequest, flags, call.ticket}, PrefixSize(call) + size));
}

void ClientEndpoint::OfferAttachments(OutgoingCall& call) {
  OfferRange& range = call.extras->offers;
  for (const auto& [buffer, access] : call.extras->attachments) {
    const OfferId id = bulk().offers.Open(buffer, access, call.extras->guard).id;
    if (range.count++ == 0) range.first = id;
  }
  ByteWriter(Write({.type = FrameType::kAttachments, .ticket = call.ticket}, kAttachmentsSize))
      .Put(range.first)
      .Put(range.count);
}

void ClientEndpoint::OpenStream(OutgoingCall& call) {
  ++streams_;
  bulk().streams.emplace(call.ticket, call.extras->stream);
  call.extras->stream->Attach(*this, call.ticket, [this, &call](const absl::Status& why) {
    Withdraw(call);
    owner_.OnError(call, Prefixed(call.method->name, why));
  });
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
  call.endpoint = nullptr;
  if (call.extras != nullptr) [[unlikely]] {
    ReleaseExtras(call);
  }
}

void ClientEndpoint::ReleaseExtras(OutgoingCall& call) {
  CallExtras& extras = *call.extras;
  if (extras.stream != nullptr) --streams_;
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
absl::Status ClientEndpoint::OnFrame(const Frame& frame) {
  OutgoingCall* const call =
      frame.type == FrameType::kReply ? tickets_.Find(frame.ticket) : nullptr;
  if (call == nullptr || call->extras != nullptr || frame.flags != FrameHeader::kEnd ||
      !headers().empty()) [[unlikely]] {
    return OnFrameSlow(frame);
  }
  tickets_.Release(frame.ticket);
  call->endpoint = nullptr;
  owner_.OnReply(*call, frame.payload);
  return absl::OkStatus();
}

[[gnu::noinline]] absl::Status ClientEndpoint::OnFrameSlow(const Frame& frame) {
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
      OnGoAway(frame.ticket, absl::UnavailableError("the server is shutting down"));
      return absl::OkStatus();
    case FrameType::kClose:
      return OnClose(frame);
    case FrameType::kMetadata:
    case FrameType::kPayloads:
      return headers().Add(frame);
    case FrameType::kRedirect:
      return OnRedirect(frame);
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
                                    }
                                  });
  }
  if (is_reply) {
    CompleteCall(*call, MessageBuffer(frame.payload));
  } else {
    // A handler's error arrives unchanged. A refusal gets the method's name here, because the
    // server may not know the name.
    const bool refused = (frame.flags & FrameHeader::kNotRun) != 0;
    const absl::Status status = ReadStatus(frame.payload, *call_headers);
    CompleteCall(*call, refused ? NotRun(Prefixed(call->method->name, status)) : status);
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
  OnGoAway(frame.ticket, why);
  Abort(why);
  return absl::OkStatus();
}

void ClientEndpoint::OnRoom() {
  if (state_ == State::kReady) {
    owner_.OnRoom();
  } else if (state_ == State::kRetired && tickets_.size() == 0 &&
             !(has_bulk() && bulk().transfers.any_under_way())) {
    Abort(absl::UnavailableError("the connection has drained"));
  }
}

void ClientEndpoint::OnGoAway(Ticket last_accepted, const absl::Status& why) {
  Retire(why);
  FailCallsAfter(last_accepted.generation(), NotRun(AsUnavailable(why)));
}

void ClientEndpoint::OnEnded(absl::Status why) {
  liveness_timer_.Stop();
  if (!connecting()) {
    why = WithMessage(why,
                      Cat("the connection to ", link_info().peer.ToString(), " over ",
                          TransportName(link_info().transport), " is lost: ", why.message(), " (",
                          slots_sent(), " messages sent, ", slots_received(), " received)"));
  }
  Retire(why);
  const absl::Status lost = absl::UnavailableError(why.message());
  if (has_bulk()) bulk().End(lost);
  FailCallsAfter(0, lost);
  owner_.OnGone(*this);
}

void ClientEndpoint::Retire(const absl::Status& why) {
  if (std::exchange(state_, State::kRetired) != State::kRetired) owner_.OnRetired(why);
}

void ClientEndpoint::FailCallsAfter(uint64_t after_generation, const absl::Status& why) {
  const std::vector<OutgoingCall*> calls = tickets_.ReleaseAfter(after_generation);
  for (OutgoingCall* call : calls) DetachCall(*call);
  for (OutgoingCall* call : calls) owner_.OnLost(*call, why);
}

// Checking liveness.

// The device's progress counts, since a region can be reached while its server is stopped.
uint64_t ClientEndpoint::signs_of_life() {
  return slots_received() + (has_bulk() ? bulk().transfers.progress() : 0);
}

void ClientEndpoint::ScheduleLivenessCheck() {
  signs_at_last_check_ = signs_of_life();
  loop().SetTimer(liveness_timer_,
                  After(loop().clock().Now(), liveness_timeout_ / kChecksPerTimeout));
}

void ClientEndpoint::CheckLiveness() {
  if (tickets_.last_generation() > Ticket::kMaxGeneration / 2) {
    Retire(absl::UnavailableError("the connection has used up its tickets"));
    FlushLater();
  }
  if (signs_of_life() != signs_at_last_check_) {
    silent_checks_ = 0;
    const bool owed = has_bulk() && (bulk().transfers.waiting() || bulk().offers.closing());
    if (tickets_.size() == 0 && !starved() && !owed) return;
  } else if (++silent_checks_ == kSilentChecksToGiveUp) {
    return Abort(WithCause(
        ConnectFailure::kTimedOut,
        absl::UnavailableError(Cat("the server answered no ping within the liveness timeout of ",
                                   absl::FormatDuration(liveness_timeout_)))));
  } else if (silent_checks_ == 1) {
    Write({.type = FrameType::kPing}, 0);
  }
  ScheduleLivenessCheck();
}

}  // namespace darpc::internal
