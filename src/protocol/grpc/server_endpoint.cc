#include "src/protocol/grpc/server_endpoint.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "src/base/errors.h"
#include "src/protocol/grpc/server_call.h"

namespace darpc::internal {
namespace {

// A client resets each call whose deadline passes, so no limit on the rate would spare the honest
// clients of a busy server. A reset call counts against the limit on unfinished calls until its
// handler has answered. What is limited is the resets that belong to no call.
constexpr uint64_t kSpareResets = 1000;

// A closed socket gets only a moment to deliver its rest. So if more than this is on its way at the
// end of a drain, the connection stays until the client has answered a ping, and thus read it all.
constexpr size_t kLargestTailAtClose = size_t{16} << 10;

const Key* FindToken(std::span<const Key> tokens, std::string_view authorization) {
  constexpr absl::string_view kScheme = "bearer ";
  if (!absl::StartsWithIgnoreCase({authorization.data(), authorization.size()}, kScheme))
    return nullptr;
  const std::string_view given = authorization.substr(kScheme.size());
  const auto found = std::ranges::find_if(tokens, [&](const Key& token) {
    return token.secret.size() == given.size() &&
           CRYPTO_memcmp(token.secret.data(), given.data(), given.size()) == 0;
  });
  return found != tokens.end() ? &*found : nullptr;
}

}  // namespace

GrpcServerEndpoint::GrpcServerEndpoint(Loop& loop, std::unique_ptr<Link> link,
                                       const Settings& settings, Owner& owner)
    : Http2Endpoint(loop, std::move(link), Side::kServer, LimitsOf(settings)),
      ServerProtocol(*this, settings, owner) {}

// HTTP/2 has one limit for unary and streaming calls. It cannot grow as streams open, because
// gRPC's C library does not start its waiting calls when the limit is raised.
absl::Status GrpcServerEndpoint::Start() {
  const auto calls =
      static_cast<uint32_t>(std::max(settings_.queue_depth, settings_.max_unfinished_calls));
  DARPC_RETURN_IF_ERROR(
      StartSession({NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, calls}, settings_.grpc_window));
  AwaitHandshake();
  return absl::OkStatus();
}

void GrpcServerEndpoint::OnSettings() {
  if (!std::exchange(has_settings_, true) && !closing()) StartProbing();
}

// Admitting calls.

void GrpcServerEndpoint::OnNewStream(StreamId id) {
  ++streams_opened_;
  Add(std::make_unique<GrpcServerCall>(*this, id));
}

void GrpcServerEndpoint::OnReset() {
  if (++resets_ != 2 * streams_opened_ + kSpareResets) return;
  SubmitGoAway("the client has sent far more resets than calls", NGHTTP2_ENHANCE_YOUR_CALM);
}

bool GrpcServerEndpoint::needs_token() const {
  return (!settings_.keys.empty() || !settings_.tokens.empty()) &&
         link_info().peer.certificate == nullptr;
}

// Every call is checked, because a proxy may send several clients' calls on one connection.
absl::Status GrpcServerEndpoint::Authenticate(const std::optional<std::string>& authorization) {
  if (!needs_token()) return absl::OkStatus();
  const Key* const token = FindToken(settings_.tokens, authorization.value_or(""));
  if (token != nullptr && (key_ == nullptr || key_ == token)) {
    key_ = token;
    return absl::OkStatus();
  }
  const absl::Status why = absl::UnauthenticatedError(
      token != nullptr ? "an earlier call on this connection had another token; open a new channel"
      : authorization.has_value() && !settings_.tokens.empty()
          ? "the call's bearer token is not among the server's"
          : "a gRPC client of this server needs TLS, and a trusted certificate or a bearer token");
  owner_.OnUnauthenticatedCall(why);
  return why;
}

void GrpcServerEndpoint::GreetOnce(std::string_view greeting) {
  if (state_ != State::kGreeting) return;
  state_ = State::kAdmitting;
  owner_.OnHello(greeting, RedirectToken::kNone);
}

void GrpcServerEndpoint::Welcome() {
  if (state_ == State::kAdmitting) state_ = State::kServing;
}

// Memory.

void GrpcServerEndpoint::SetWindowOfNewCalls(uint32_t bytes) {
  const nghttp2_settings_entry setting = {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, bytes};
  nghttp2_submit_settings(Submit(), NGHTTP2_FLAG_NONE, &setting, 1);
}

Backpressure& GrpcServerEndpoint::backpressure() {
  if (backpressure_ == nullptr) {
    backpressure_ = std::make_shared<Backpressure>(*this, assembler(), [this](Ticket ticket) {
      if (ticket != kAllCalls) return FindCall(ticket)->Proceed();
      SetWindowOfNewCalls(NGHTTP2_INITIAL_WINDOW_SIZE);
    });
  }
  return *backpressure_;
}

// Without a window, a new call can send only its headers. Streams and large requests that are under
// way have wider windows, and go on.
void GrpcServerEndpoint::PauseIfShortOfMemory() {
  if (!account()->ShouldWait() || closing() || backpressure().paused()) return;
  SetWindowOfNewCalls(0);
  backpressure().OnPaused();
}

// Answering.

GrpcServerCall* GrpcServerEndpoint::FindCall(Ticket ticket) const {
  return static_cast<GrpcServerCall*>(Find(StreamIdOf(ticket)));
}

bool GrpcServerEndpoint::SendInitialMetadata(Ticket ticket, const Metadata& metadata) {
  GrpcServerCall* const call = FindCall(ticket);
  return call != nullptr && CheckMetadata(metadata).ok() && call->SendHeaders(metadata);
}

absl::Status GrpcServerEndpoint::CheckMetadata(const Metadata& metadata) const {
  DARPC_RETURN_IF_ERROR(ServerProtocol::CheckMetadata(metadata));
  const absl::Status carried = CheckGrpcMetadata(metadata);
  return carried.ok() ? carried : absl::InternalError(carried.message());
}

void GrpcServerEndpoint::SendMetadata(Ticket ticket, const Metadata& metadata) {
  if (metadata.empty()) return;
  if (GrpcServerCall* const call = FindCall(ticket)) call->SetTrailers(metadata);
}

bool GrpcServerEndpoint::IsSmallReply(size_t size) const {
  return size <= std::min(kLargestSmallGrpcMessage, max_message_size());
}

GrpcServerCall* GrpcServerEndpoint::BeginAnswer(Ticket ticket) {
  --unanswered_;
  if (streams() > 0) CloseStream(ticket);
  FlushLater();  // This may have been the last call before the connection drains.
  return closing() ? nullptr : FindCall(ticket);
}

std::byte* GrpcServerEndpoint::Reply(Ticket ticket, size_t size) {
  GrpcServerCall* const call = BeginAnswer(ticket);
  if (call == nullptr) return nullptr;
  MessageBuffer reply;
  std::byte* const room = reply.Reset(size);
  call->Reply({.message = std::move(reply), .charge = {account(), size}}, /*large=*/false);
  return room;
}

void GrpcServerEndpoint::SendLargeReply(Ticket ticket, AccountedMessage reply) {
  if (GrpcServerCall* const call = BeginAnswer(ticket))
    call->Reply(std::move(reply), /*large=*/true);
}

void GrpcServerEndpoint::Fail(Ticket ticket, const absl::Status& status, Ran ran) {
  if (GrpcServerCall* const call = BeginAnswer(ticket)) return call->Fail(status, ran);
  if (GrpcServerCall* const call = FindCall(ticket); call != nullptr && ran == Ran::kNo)
    call->TurnAway();
}

void GrpcServerEndpoint::OnSent() {
  OnOutputSent();
  if (state_ != State::kDraining || unanswered() > 0 || stream_count() > 0 || awaits_ping_) return;
  if (link().undelivered() <= kLargestTailAtClose) return Close(ShuttingDown());
  awaits_ping_ = true;
  nghttp2_submit_ping(Submit(), NGHTTP2_FLAG_NONE, nullptr);
}

void GrpcServerEndpoint::OnPingAnswered() {
  if (std::exchange(awaits_ping_, false)) FlushLater();
}

// Closing.

void GrpcServerEndpoint::SubmitGoAway(std::string_view text, nghttp2_error_code error) {
  accepting_ = false;
  text = Truncated(text, 1024);
  nghttp2_submit_goaway(Submit(), NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(session()), error,
                        reinterpret_cast<const uint8_t*>(text.data()), text.size());
}

void GrpcServerEndpoint::GoAway() {
  if (state_ < State::kServing) return Close(ShuttingDown());
  if (state_ != State::kServing) return;
  state_ = State::kDraining;
  SubmitGoAway(MessageOf(ShuttingDown()));
}

// A call that may have run gets no status, so that its client treats it as lost with the
// connection.
void GrpcServerEndpoint::Close(const absl::Status& why) {
  const State before = std::exchange(state_, State::kClosing);
  if (before == State::kClosing) return;
  if (before < State::kServing) rejection_ = Prefixed("rejected by the server", why);
  SubmitGoAway(MessageOf(why));
  owner_.OnClosing(why);
  for (Http2Stream* const call : AllStreams())
    static_cast<GrpcServerCall*>(call)->RefuseIfUnstarted();
  Abort(why);
}

void GrpcServerEndpoint::OnEnded(absl::Status why) {
  OnLinkClosed(why);
  for (Http2Stream* const call : AllStreams()) call->OnClosed(NGHTTP2_CANCEL);
  owner_.OnGone();
}

}  // namespace darpc::internal
