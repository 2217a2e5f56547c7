#include "src/endpoint/client_endpoint.h"

#include <algorithm>

#include "src/base/errors.h"

namespace darpc::internal {
namespace {

// Silence is counted in checks, not in time, so a client that was itself paused finds only one
// check overdue. The verdict comes between 80% and 90% of the timeout after the last sign of life.
constexpr int kChecksPerTimeout = 10;
constexpr int kSilentChecksToGiveUp = 8;

FrameHeader HeaderOf(const OutgoingCall& call) {
  const uint8_t flags = FrameHeader::kEnd | (call.deadline != kNever ? FrameHeader::kDeadline : 0);
  return {FrameType::kRequest, flags, call.ticket};
}

}  // namespace

ClientEndpoint::ClientEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings,
                               Owner& owner)
    : Endpoint(loop, std::move(link)),
      owner_(owner),
      liveness_timeout_(settings.liveness_timeout),
      queue_depth_(settings.queue_depth) {}

absl::Status ClientEndpoint::Start(std::string_view greeting, Pass pass) {
  if (greeting.size() > max_message_size()) {
    return absl::InvalidArgumentError(Cat("the greeting is ", greeting.size(),
                                          " bytes, but this connection's slots hold ",
                                          max_message_size(), "; raise link.slot_size"));
  }
  DARPC_RETURN_IF_ERROR(StartLink());
  ByteWriter(Write({.type = FrameType::kHello, .ticket = Ticket(static_cast<uint64_t>(pass))},
                   kHelloPrefixSize + greeting.size()))
      .Put(kNoFeatures)
      .Put(loop().clock().Now().time_since_epoch().count())
      .Put(AsBytes(greeting));
  return absl::OkStatus();
}

std::byte* ClientEndpoint::TrySend(OutgoingCall& call, size_t size) {
  if (!watch_.is_set()) [[unlikely]] {
    WatchServer();
  }
  if (free_places() == 0) return nullptr;
  size += sizeof(MethodId) + (call.deadline != kNever ? kDeadlineSize : 0);
  if (!call.metadata.empty()) [[unlikely]] {
    return TrySendWithMetadata(call, size);
  }
  std::byte* const frame = TryClaim(size);
  if (frame == nullptr) return nullptr;
  call.endpoint = this;
  call.ticket = tickets_.Issue(call);
  return StartRequest(call, WriteFrameHeader(frame, HeaderOf(call), size));
}

// Its frames may not all find a slot, so the backlog takes one such call at a time.
std::byte* ClientEndpoint::TrySendWithMetadata(OutgoingCall& call, size_t size) {
  if (!HasSlot()) return nullptr;
  call.endpoint = this;
  call.ticket = tickets_.Issue(call);
  WriteAnnex(FrameType::kMetadata, call.ticket, call.metadata);
  return StartRequest(call, Write(HeaderOf(call), size));
}

// Writes what precedes the message, and returns where that goes.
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
  tickets_.Redeem(call.ticket);
  call.endpoint = nullptr;
  Write({.type = FrameType::kCancel, .ticket = call.ticket}, 0);
}

absl::Status ClientEndpoint::OnFrame(const Frame& frame) {
  switch (frame.type) {
    case FrameType::kReply:
    case FrameType::kError:
      return OnAnswer(frame);
    case FrameType::kWelcome:
      return OnWelcome(frame);
    case FrameType::kPong:
      return absl::OkStatus();
    case FrameType::kGoAway:
      OnFarewell(frame.ticket, absl::UnavailableError("the server is shutting down"));
      return absl::OkStatus();
    case FrameType::kClose:
      return OnClose(frame);
    case FrameType::kMetadata:
    case FrameType::kPayloads:
      return annex().Add(frame);
    case FrameType::kRedirect:
      return OnRedirect(frame);
    default:
      return BadFrame(frame);
  }
}

absl::Status ClientEndpoint::OnWelcome(const Frame& frame) {
  uint32_t features = 0;
  uint32_t queue_depth = 0;
  if (state_ != State::kGreeting) return BadFrame(frame);
  if (!ByteReader(frame.payload).Get(features, queue_depth, server_core_, server_cores_)) {
    return BadFrame(frame, "a welcome is cut short");
  }
  if (queue_depth == 0) return ProtocolError("a welcome has a queue depth of zero");
  if (server_core_ >= server_cores_)
    return ProtocolError("a welcome names a core that there is not");
  queue_depth_ = std::min<size_t>(queue_depth_, queue_depth);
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
  owner_.OnRedirected(core, Pass{frame.ticket.bits()});
  return absl::OkStatus();
}

absl::Status ClientEndpoint::OnAnswer(const Frame& frame) {
  if ((frame.flags & ~FrameHeader::kNotRun) != FrameHeader::kEnd) {
    return BadFrame(frame, "an answer has the wrong flags");
  }
  if (frame.type == FrameType::kReply && annex().empty()) [[likely]] {
    if (OutgoingCall* const call = Redeem(frame.ticket)) owner_.OnReply(*call, frame.payload);
    return absl::OkStatus();
  }

  absl::StatusOr<Annex> annexed = annex().Take(frame.ticket);
  DARPC_RETURN_IF_ERROR(annexed.status());
  OutgoingCall* const call = Redeem(frame.ticket);
  if (call == nullptr) return absl::OkStatus();
  call->answer_metadata = std::move(annexed->metadata);
  if (frame.type == FrameType::kReply) {
    owner_.OnReply(*call, frame.payload);
  } else {
    // A handler's own error arrives as it was. A refusal gets the name, which the server may lack.
    const bool refused = (frame.flags & FrameHeader::kNotRun) != 0;
    const absl::Status status = ReadStatus(frame.payload, *annexed);
    owner_.OnError(*call, refused ? NotRun(Prefixed(call->method->name, status)) : status);
  }
  return absl::OkStatus();
}

// Null if the call was withdrawn.
inline OutgoingCall* ClientEndpoint::Redeem(Ticket ticket) {
  OutgoingCall* const call = tickets_.Redeem(ticket);
  if (call != nullptr) call->endpoint = nullptr;
  return call;
}

absl::Status ClientEndpoint::OnClose(const Frame& frame) {
  const absl::StatusOr<Annex> annexed = annex().Take(frame.ticket);
  DARPC_RETURN_IF_ERROR(annexed.status());
  const absl::Status reason = ReadStatus(frame.payload, *annexed);
  const absl::Status why = state_ == State::kGreeting
                               ? Rejection(reason)
                               : Prefixed("the server closed the connection", reason);
  OnFarewell(frame.ticket, why);
  Abort(why);
  return absl::OkStatus();
}

void ClientEndpoint::OnRoom() {
  if (state_ == State::kReady) {
    owner_.OnRoom();
  } else if (state_ == State::kRetired && tickets_.size() == 0) {
    Abort(absl::UnavailableError("the connection has drained"));
  }
}

void ClientEndpoint::OnFarewell(Ticket last_accepted, const absl::Status& why) {
  Retire(why);
  Lose(last_accepted.generation(), NotRun(AsUnavailable(why)));
}

void ClientEndpoint::OnEnded(absl::Status why) {
  watch_.Stop();
  if (state_ != State::kGreeting) {
    why = WithMessage(why,
                      Cat("the connection to ", link_info().peer.ToString(), " over ",
                          TransportName(link_info().transport), " is lost: ", why.message(), " (",
                          slots_sent(), " messages sent, ", slots_received(), " received)"));
  }
  Retire(why);
  Lose(0, absl::UnavailableError(why.message()));
  owner_.OnGone(*this);
}

void ClientEndpoint::Retire(const absl::Status& why) {
  if (std::exchange(state_, State::kRetired) != State::kRetired) owner_.OnRetired(why);
}

void ClientEndpoint::Lose(uint64_t after_generation, const absl::Status& why) {
  for (OutgoingCall* call : tickets_.RedeemAfter(after_generation)) {
    call->endpoint = nullptr;
    owner_.OnLost(*call, why);
  }
}

void ClientEndpoint::WatchServer() {
  slots_at_last_check_ = slots_received();
  loop().SetTimer(watch_, After(loop().clock().Now(), liveness_timeout_ / kChecksPerTimeout));
}

void ClientEndpoint::CheckOnServer() {
  if (tickets_.last_generation() > Ticket::kMaxGeneration / 2) {
    Retire(absl::UnavailableError("the connection has used up its tickets"));
    FlushLater();
  }
  if (slots_received() != slots_at_last_check_) {
    silent_checks_ = 0;
    if (tickets_.size() == 0 && !starved()) return;
  } else if (++silent_checks_ == kSilentChecksToGiveUp) {
    return Abort(WithCause(
        ConnectFailure::kTimedOut,
        absl::UnavailableError(Cat("the server answered no ping within the liveness timeout of ",
                                   absl::FormatDuration(liveness_timeout_)))));
  } else if (silent_checks_ == 1) {
    Write({.type = FrameType::kPing}, 0);
  }
  WatchServer();
}

}  // namespace darpc::internal
