#include "src/protocol/grpc/client_endpoint.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/protocol/grpc/client_call.h"

namespace darpc::internal {

GrpcClientEndpoint::GrpcClientEndpoint(Loop& loop, std::unique_ptr<Link> link,
                                       const Settings& settings, GrpcSettings grpc, Owner& owner)
    : Http2Endpoint(loop, std::move(link), Side::kClient,
                    {static_cast<size_t>(settings.max_message_size), SIZE_MAX}),
      ClientProtocol(*this, settings, owner),
      grpc_(std::move(grpc)) {}

absl::Status GrpcClientEndpoint::Start(std::string_view greeting, RedirectToken /*token*/) {
  greeting_ = EncodeBinaryHeader(greeting);
  constexpr size_t kWindow = size_t{16} << 20;
  return StartSession({NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, kWindow);
}

// Sending.

size_t GrpcClientEndpoint::free_streams() const {
  const size_t limit =
      nghttp2_session_get_remote_settings(session(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  return limit - std::min(limit, stream_count());
}

size_t GrpcClientEndpoint::free_capacity() const {
  return std::min(queue_depth_ - unary_calls_, free_streams());
}

absl::Status GrpcClientEndpoint::CheckCall(const OutgoingCall& call) const {
  if (call.extras != nullptr && !call.extras->attachments.empty()) {
    return absl::UnimplementedError("gRPC cannot carry attachments; put the bytes in a message");
  }
  return CheckGrpcMetadata(call.metadata);
}

HeaderList GrpcClientEndpoint::HeadersOf(const OutgoingCall& call) const {
  HeaderList headers;
  headers.AddStatic(":method", "POST")
      .AddStatic(":scheme", link_info().encrypted ? "https" : "http");
  headers.Add(":path", std::string("/").append(call.method->name))
      .Add(":authority", grpc_.authority);
  headers.AddStatic("te", "trailers").AddStatic("content-type", kGrpcContentType);
  if (call.deadline != kNever) {
    const TimePoint now = loop().clock().Now();
    headers.Add("grpc-timeout", EncodeGrpcTimeout(std::max(call.deadline, now) - now));
  }
  headers.AddStatic("grpc-accept-encoding", "gzip")
      .AddStatic("user-agent", "grpc-c++-darpc/" DARPC_VERSION);
  if (grpc_.gzip) headers.AddStatic("grpc-encoding", "gzip");
  if (!grpc_.token.empty()) headers.Add("authorization", "Bearer " + grpc_.token);
  if (!greeting_.empty()) headers.Add(kGreetingHeader, greeting_);
  headers.AddMetadata(call.metadata);
  return headers;
}

bool GrpcClientEndpoint::TrySend(OutgoingCall& call, Bytes request) {
  WatchServer();
  const bool counts_in_depth = call.method->streaming == Streaming::kNone;
  awaits_room_ = (counts_in_depth ? free_capacity() : free_streams()) == 0 || !ReserveOutput();
  if (awaits_room_) return false;
  const HeaderList headers = HeadersOf(call);
  const int32_t id = nghttp2_submit_request(Submit(), nullptr, headers.data(), headers.size(),
                                            DataSource(), nullptr);
  if (id < 0) {
    Abort(absl::UnavailableError(Cat("cannot start a call: ", nghttp2_strerror(id))));
    return false;
  }
  Add(std::make_unique<GrpcClientCall>(*this, StreamId{id}, call, request));
  return true;
}

void GrpcClientEndpoint::Withdraw(OutgoingCall& call) {
  static_cast<GrpcClientCall*>(Find(StreamIdOf(call.ticket)))->Detach();
}

// The Owner hears only here that the connection is ready, since a refusal follows the settings.
void GrpcClientEndpoint::OnSent() {
  if (aborted()) return;
  if (connecting() && has_settings_) {
    state_ = State::kReady;
    owner_.OnReady();
  }
  if (state_ == State::kReady) {
    awaits_room_ = false;
    owner_.OnRoom();
  } else if (state_ == State::kRetired && stream_count() == 0) {
    Abort(absl::UnavailableError("the connection has drained"));
  }
}

// Checking liveness.

// A gRPC server disconnects a client that pings more than once in five minutes. It must also
// acknowledge settings, and does not count those.
void GrpcClientEndpoint::SendPing() {
  nghttp2_submit_settings(Submit(), NGHTTP2_FLAG_NONE, nullptr, 0);
}

bool GrpcClientEndpoint::is_exhausted() const {
  return nghttp2_session_get_next_stream_id(session()) > INT32_MAX / 2;
}

// Ending.

void GrpcClientEndpoint::OnGoAway(StreamId last, uint32_t error_code, std::string_view text) {
  const std::string reason(text.empty() ? nghttp2_http2_strerror(error_code) : text);
  const absl::Status why =
      !connecting() ? absl::UnavailableError(Cat("the server is closing the connection: ", reason))
      : error_code == NGHTTP2_INADEQUATE_SECURITY ? Rejection(absl::UnauthenticatedError(reason))
                                                  : Rejection(absl::UnavailableError(reason));
  if (!connecting()) go_away_ = why;
  Retire(why);
  LoseCallsAfter(last, NotRun(AsUnavailable(why)), Loss::kGoAway);
}

void GrpcClientEndpoint::LoseCallsAfter(StreamId last, const absl::Status& why, Loss loss) {
  std::vector<OutgoingCall*> lost;
  for (Http2Stream* const call : AllStreams()) {
    if (call->id() > last) lost.push_back(&static_cast<GrpcClientCall*>(call)->Detach());
  }
  for (OutgoingCall* const call : lost) owner_.OnLost(*call, why, loss);
}

void GrpcClientEndpoint::OnEnded(absl::Status why) {
  if (connecting() && absl::IsInternal(why)) {
    why = WithCause(
        ConnectFailure::kVersionMismatch,
        absl::FailedPreconditionError(Cat("the server does not speak gRPC: ", why.message())));
  }
  if (!go_away_.ok() && why == PeerClosed()) why = go_away_;
  LoseCallsAfter(StreamId{0}, OnLinkClosed(std::move(why)), Loss::kConnectionEnded);
  owner_.OnGone(*this);
}

}  // namespace darpc::internal
