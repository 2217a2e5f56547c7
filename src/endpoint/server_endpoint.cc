#include "src/endpoint/server_endpoint.h"

#include "src/base/errors.h"

namespace darpc::internal {
namespace {

constexpr absl::Duration kLinger = absl::Milliseconds(500);

// Refusals wait in the backlog too. Only a client that keeps sending and never reads piles up this
// many beyond its queue depth.
constexpr size_t kMaxUnreadRefusals = 65536;

absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

}  // namespace

ServerEndpoint::ServerEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings,
                               Owner& owner)
    : Endpoint(loop, std::move(link)), owner_(owner), settings_(settings) {}

absl::Status ServerEndpoint::Start() {
  DARPC_RETURN_IF_ERROR(StartLink());
  SetTimer(settings_.handshake_timeout);
  return absl::OkStatus();
}

absl::Status ServerEndpoint::OnFrame(const Frame& frame) {
  if (state_ == State::kClosing) return absl::OkStatus();
  if (state_ == State::kGreeting) return OnHello(frame);
  switch (frame.type) {
    case FrameType::kRequest:
      return OnRequest(frame);
    case FrameType::kMetadata:
      return annex().Add(frame);
    case FrameType::kCancel:
      owner_.OnCancel(frame.ticket);
      return absl::OkStatus();
    case FrameType::kPing:
      // Any frame is a sign of life.
      if (backlog().empty()) Write({.type = FrameType::kPong}, 0);
      return absl::OkStatus();
    default:
      return BadFrame(frame);
  }
}

absl::Status ServerEndpoint::OnHello(const Frame& frame) {
  ByteReader reader(frame.payload);
  uint32_t features = 0;
  int64_t sent = 0;
  if (frame.type != FrameType::kHello) return BadFrame(frame, "the first frame is not a hello");
  if (!reader.Get(features, sent)) return BadFrame(frame, "a hello is cut short");
  peer_clock_.Arrival(sent, loop().quiet_since(), loop().clock().Now());

  state_ = State::kServing;
  const absl::Status verdict = owner_.OnHello(AsText(reader.rest()), Pass{frame.ticket.bits()});
  if (!verdict.ok()) Close(verdict);
  if (state_ == State::kClosing) return absl::OkStatus();
  ByteWriter(Write({.type = FrameType::kWelcome}, kWelcomeSize))
      .Put(kNoFeatures)
      .Put(static_cast<uint32_t>(settings_.queue_depth))
      .Put(static_cast<uint16_t>(settings_.core))
      .Put(static_cast<uint16_t>(settings_.cores));
  SetTimer(settings_.probe_interval);
  return absl::OkStatus();
}

void ServerEndpoint::Redirect(int core, Pass pass) {
  state_ = State::kClosing;
  const FrameHeader header = {.type = FrameType::kRedirect,
                              .ticket = Ticket(static_cast<uint64_t>(pass))};
  ByteWriter(Write(header, sizeof(uint16_t))).Put(static_cast<uint16_t>(core));
  SetTimer(kLinger);
  owner_.OnClosing(absl::UnavailableError("redirected"));
}

absl::Status ServerEndpoint::OnRequest(const Frame& frame) {
  ByteReader reader(frame.payload);
  IncomingCall call;
  call.ticket = frame.ticket;
  if ((frame.flags & ~FrameHeader::kDeadline) != FrameHeader::kEnd) {
    return BadFrame(frame, "a request has the wrong flags");
  }
  if (!reader.Get(call.method)) return BadFrame(frame, "a request is cut short");
  bool expired = false;
  if ((frame.flags & FrameHeader::kDeadline) != 0) {
    int64_t sent = 0;
    int64_t timeout = 0;
    if (!reader.Get(sent, timeout)) return BadFrame(frame, "a request is cut short");
    const TimePoint now = loop().clock().Now();
    call.deadline = After(peer_clock_.Arrival(sent, loop().quiet_since(), now), Duration(timeout));
    expired = call.deadline <= now;
  }
  call.message = reader.rest();
  if (annex().empty()) [[likely]] {
    return Admit(call, expired);
  }
  absl::StatusOr<Annex> annexed = annex().Take(frame.ticket);
  DARPC_RETURN_IF_ERROR(annexed.status());
  call.metadata = &annexed->metadata;
  return Admit(call, expired);
}

absl::Status ServerEndpoint::Admit(const IncomingCall& call, bool expired) {
  if (call.ticket.generation() <= last_accepted_.generation()) {
    return ProtocolError("a request's ticket is not new");
  }
  if (!accepting_) return absl::OkStatus();  // The go-away or close tells the client.
  last_accepted_ = call.ticket;

  const size_t limit = settings_.max_unfinished_calls;
  const size_t unfinished = unanswered_++ + backlog().messages();
  if (unfinished >= limit) [[unlikely]] {
    Fail(call.ticket,
         absl::ResourceExhaustedError(Cat("the server has ", limit,
                                          " unfinished calls of this connection, its limit "
                                          "(max_unfinished_calls)")),
         Ran::kNo);
    if (unfinished > limit + kMaxUnreadRefusals) {
      return absl::ResourceExhaustedError("the client does not read its replies");
    }
  } else if (expired) [[unlikely]] {
    Fail(call.ticket, absl::DeadlineExceededError("the deadline passed before the handler's turn"),
         Ran::kNo);
  } else {
    owner_.OnRequest(call);
  }
  return absl::OkStatus();
}

void ServerEndpoint::SendMetadata(Ticket ticket, const Metadata& metadata) {
  if (state_ != State::kClosing) WriteAnnex(FrameType::kMetadata, ticket, metadata);
}

std::byte* ServerEndpoint::Reply(Ticket ticket, size_t size) {
  --unanswered_;
  if (state_ == State::kClosing) return nullptr;
  return Write({FrameType::kReply, FrameHeader::kEnd, ticket}, size);
}

void ServerEndpoint::Fail(Ticket ticket, const absl::Status& status, Ran ran) {
  --unanswered_;
  if (state_ == State::kClosing) return;
  const uint8_t flags = FrameHeader::kEnd | (ran == Ran::kNo ? FrameHeader::kNotRun : 0);
  WriteStatus({FrameType::kError, flags, ticket}, status);
}

void ServerEndpoint::GoAway() {
  if (state_ == State::kGreeting) return Close(ShuttingDown());
  if (state_ != State::kServing) return;
  state_ = State::kDraining;
  accepting_ = false;
  Write({.type = FrameType::kGoAway, .ticket = last_accepted_}, 0);
}

void ServerEndpoint::OnRoom() {
  if (state_ == State::kDraining && unanswered_ == 0) Close(ShuttingDown());
}

void ServerEndpoint::Close(const absl::Status& why) {
  const State previous = std::exchange(state_, State::kClosing);
  if (previous == State::kClosing) return;
  if (previous == State::kGreeting) {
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
  owner_.OnGone();
}

void ServerEndpoint::OnTimer() {
  switch (state_) {
    case State::kGreeting:
      return Close(absl::DeadlineExceededError("the client did not greet in time"));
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
