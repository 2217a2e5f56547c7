#include "src/protocol/grpc/server_call.h"

#include "darpc/log.h"
#include "src/base/errors.h"
#include "src/protocol/grpc/status.h"

namespace darpc::internal {

GrpcServerCall::GrpcServerCall(GrpcServerEndpoint& server, StreamId id)
    : Http2Stream(server, id), server_(server) {
  call_.ticket = TicketOf(id);
}

// The request's headers.

void GrpcServerCall::OnHeader(std::string_view name, std::string_view value) {
  if (stage_ != Stage::kHeaders) return;
  if (name == ":path") {
    method_ = value.starts_with('/') ? server_.owner_.FindMethod(value.substr(1)) : nullptr;
    if (method_ == nullptr) unknown_path_ = Truncated(value, 200);
  } else if (name == ":method") {
    is_post_ = value == "POST";
  } else if (name == "content-type") {
    is_grpc_ = IsGrpcContentType(value);
  } else if (name == "grpc-timeout") {
    const std::optional<Duration> timeout = DecodeGrpcTimeout(value);
    if (!timeout.has_value()) return fault_.Update(ProtocolError("the grpc-timeout is malformed"));
    call_.deadline = *timeout > Duration::zero() ? After(server_.loop().clock().Now(), *timeout)
                                                 : GrpcServerEndpoint::kExpired;
  } else if (name == "grpc-encoding") {
    SetPeerEncoding(value);
  } else if (name == "grpc-accept-encoding") {
    accepts_gzip_ |= value.find("gzip") != std::string_view::npos;
  } else if (name == "authorization" && server_.needs_token()) {
    authorization_ = value;
  } else if (name == kGreetingHeader) {
    greeting_ = DecodeBinaryHeader(value).value_or("");
    if (greeting_.size() > kMaxGreetingSize)
      fault_.Update(ProtocolError("the greeting is too long"));
  } else if (fault_.ok()) {
    fault_ = AddToMetadata(name, value, extras_.metadata);
  }
}

void GrpcServerCall::OnHeadersEnd() {
  if (stage_ != Stage::kHeaders) return;
  if (!server_.accepting()) return TurnAway();
  if (!is_post_) return RefuseAsHttp("405", "a gRPC call must use POST");
  if (!is_grpc_) return RefuseAsHttp("415", "the content type must be application/grpc");
  if (const absl::Status proof = server_.Authenticate(authorization_); !proof.ok()) {
    return Finish(proof, Ran::kNo);
  }
  if (fault_.ok()) server_.GreetOnce(greeting_);
  if (stage_ == Stage::kHeaders) Admit();  // Otherwise the client has been rejected.
}

// Any other HTTP client would take the status 200 for a success.
void GrpcServerCall::RefuseAsHttp(std::string_view http_status, std::string_view why) {
  stage_ = Stage::kAnswered;
  StopReading();
  HeaderList headers;
  headers.AddStatic(":status", http_status);
  AddStatus(ProtocolError(why), headers);
  nghttp2_submit_response(server_.Submit(), static_cast<int32_t>(id()), headers.data(),
                          headers.size(), nullptr);
}

void GrpcServerCall::Admit() {
  if (method_ != nullptr) {
    call_.method = method_->id;
    call_.streaming = method_->streaming;
  } else {
    fault_.Update(
        absl::UnimplementedError(Cat("the server has no method ", Printable(unknown_path_))));
  }
  stage_ = Stage::kAwaitingRequest;
  fault_.Update(server_.Admit(call_));
  if (!fault_.ok()) return server_.Refuse(call_, fault_);

  if (call_.deadline != kNever) server_.loop().SetTimer(request_deadline_, call_.deadline);
  compresses_ = peer_uses_gzip_ && accepts_gzip_;
  if (call_.streaming == Streaming::kNone) return;
  extras_.stream = server_.OpenStream(call_);
  AttachStream(extras_.stream);

  if (!stream()->peer_streams()) return;
  server_.WidenWindow(id(), kStreamWindow);
  OnMessage({});
}

// Once the request has arrived, the scheduler and the handler see to the deadline.
void GrpcServerCall::OnDeadline() {
  if (stage_ != Stage::kAwaitingRequest) return;
  server_.Refuse(call_, absl::DeadlineExceededError("the deadline passed before the request came"));
}

// The request's messages.

bool GrpcServerCall::TakeOnlyRequest() {
  if (std::exchange(stage_, Stage::kDelivered) == Stage::kAwaitingRequest) return true;
  StopReading();
  OnReadError(absl::UnimplementedError("the method takes one request, and the call has more"));
  return false;
}

void GrpcServerCall::OnMessage(Bytes message) {
  if (!TakeOnlyRequest()) return;
  IncomingCall call = call_;
  call.message = message;
  if (!extras_.metadata.empty() || extras_.stream != nullptr) call.extras = &extras_;
  server_.owner_.OnRequest(call);
}

void GrpcServerCall::OnLargeMessage(AccountedMessage message) {
  if (message.message.bytes().empty()) return OnMessage({});
  if (TakeOnlyRequest()) server_.DeliverLarge(call_, std::move(extras_), std::move(message));
}

bool GrpcServerCall::MustWaitForMemory(size_t size) {
  if (size <= kLargestUnaskedRequest) return false;
  server_.backpressure().OnLargeRequest(call_.ticket, size);
  return true;
}

void GrpcServerCall::OnEndOfMessages(bool cut_short) {
  if (cut_short) return OnReadError(ProtocolError("the request's last message is cut short"));
  if (stage_ == Stage::kAwaitingRequest) {
    return OnReadError(
        absl::UnimplementedError("the method takes one request, and the call has none"));
  }
  if (stream() != nullptr && stream()->peer_streams()) stream()->EndInput();
}

void GrpcServerCall::OnReadError(const absl::Status& why) {
  if (stage_ == Stage::kAwaitingRequest) return server_.Refuse(call_, why);
  if (stream() != nullptr && stream()->peer_streams()) return stream()->Fail(why);
  fault_ = why;
  server_.owner_.OnCancel(call_.ticket);
}

// The answer.

HeaderList GrpcServerCall::ResponseHeaders() const {
  HeaderList headers;
  headers.AddStatic(":status", "200").AddStatic("content-type", kGrpcContentType);
  headers.AddStatic("grpc-accept-encoding", "gzip");
  if (compresses_) headers.AddStatic("grpc-encoding", "gzip");
  return headers;
}

void GrpcServerCall::AddTrailers(HeaderList& headers) const {
  AddStatus(status_, headers);
  if (ran_ == Ran::kNo) headers.AddStatic(kNotRunHeader, "1");
  headers.AddMetadata(trailers_);
}

bool GrpcServerCall::SendHeaders(const Metadata& metadata) {
  if (std::exchange(headers_sent_, true)) return false;
  HeaderList headers = ResponseHeaders();
  headers.AddMetadata(metadata);
  nghttp2_submit_response(server_.Submit(), static_cast<int32_t>(id()), headers.data(),
                          headers.size(), Http2Endpoint::DataSource());
  return true;
}

void GrpcServerCall::OnOutput() {
  if (!SendHeaders()) Http2Stream::OnOutput();
}

void GrpcServerCall::Reply(AccountedMessage reply, bool large) {
  const bool streams_replies =
      call_.streaming == Streaming::kServer || call_.streaming == Streaming::kBoth;
  if (!streams_replies) {
    const Bytes bytes = reply.message.bytes();
    Write(bytes, std::move(reply));
    has_large_reply_ = large;
    if (large) ++server_.large_replies_;
  }
  Finish(fault_, Ran::kMaybe);
}

void GrpcServerCall::Fail(const absl::Status& status, Ran ran) {
  Finish(fault_.ok() ? status : fault_, ran);
}

void GrpcServerCall::Finish(absl::Status status, Ran ran) {
  stage_ = Stage::kAnswered;
  status_ = std::move(status);
  ran_ = ran;
  StopReading();
  EndWrites();
  if (headers_sent_ || has_output()) return OnOutput();
  headers_sent_ = true;
  HeaderList headers = ResponseHeaders();
  AddTrailers(headers);
  nghttp2_submit_response(server_.Submit(), static_cast<int32_t>(id()), headers.data(),
                          headers.size(), nullptr);
}

bool GrpcServerCall::OnAllWritten() {
  UncountLargeReply();
  HeaderList trailers;
  AddTrailers(trailers);
  nghttp2_submit_trailer(server_.Submit(), static_cast<int32_t>(id()), trailers.data(),
                         trailers.size());
  return true;
}

void GrpcServerCall::UncountLargeReply() {
  if (std::exchange(has_large_reply_, false)) --server_.large_replies_;
}

// Ending early.

void GrpcServerCall::RefuseIfUnstarted() {
  if (stage_ == Stage::kAwaitingRequest) server_.Refuse(call_, CancelledByCaller());
  if (stage_ == Stage::kHeaders) TurnAway();
}

// A client may send a refused stream's call again, here or elsewhere.
void GrpcServerCall::TurnAway() {
  if (!server_.rejection_.ok()) return Finish(server_.rejection_, Ran::kNo);
  stage_ = Stage::kAnswered;
  StopReading();
  server_.Reset(id(), NGHTTP2_REFUSED_STREAM);
}

void GrpcServerCall::OnClosed(uint32_t /*error_code*/) {
  UncountLargeReply();
  server_.Remove(*this);
  if (stage_ == Stage::kAwaitingRequest) server_.Refuse(call_, CancelledByCaller());
  if (stage_ == Stage::kDelivered) server_.owner_.OnCancel(call_.ticket);
}

}  // namespace darpc::internal
