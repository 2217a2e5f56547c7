#include "src/protocol/grpc/client_call.h"

#include <charconv>

#include "src/base/errors.h"

namespace darpc::internal {

GrpcClientCall::GrpcClientCall(GrpcClientEndpoint& client, StreamId id, OutgoingCall& call,
                               Bytes request)
    : Http2Stream(client, id), client_(client), call_(call) {
  call.connection = &client;
  call.ticket = TicketOf(id);
  compresses_ = client.grpc_.gzip;
  const Streaming streaming = call.method->streaming;
  if (streaming == Streaming::kNone || streaming == Streaming::kServer) {
    Write(request);
    EndWrites();
  }
  if (streaming == Streaming::kNone) {
    ++client.unary_calls_;
  } else {
    AttachStream(call.extras->stream, [this](const absl::Status& why) { OnReadError(why); });
  }
}

OutgoingCall& GrpcClientCall::Detach() {
  detached_ = true;
  if (call_.method->streaming == Streaming::kNone) --client_.unary_calls_;
  if (needs_reset_) client_.Reset(id(), NGHTTP2_CANCEL);
  client_.Remove(*this);
  call_.connection = nullptr;
  return call_;
}

void GrpcClientCall::OnHeader(std::string_view name, std::string_view value) {
  if (name == ":status") {
    std::from_chars(value.data(), value.data() + value.size(), http_status_);
  } else if (name == "content-type") {
    content_type_ = Truncated(value, 100);
  } else if (name == "grpc-encoding") {
    SetPeerEncoding(value);
  } else if (name == kNotRunHeader) {
    not_run_ = true;
  } else if (!status_.TryAdd(name, value) && metadata_fault_.ok()) {
    metadata_fault_ = AddToMetadata(name, value, metadata_);
  }
}

void GrpcClientCall::OnHeadersEnd() {
  if (!metadata_fault_.ok()) return OnReadError(Prefixed("the answer", metadata_fault_));
  const bool interim = http_status_ < 200;
  if (interim || status_.has_status() || (http_status_ == 200 && IsGrpcContentType(content_type_)))
    return;
  OnReadError(StatusOfHttp(http_status_, content_type_));
}

// The window bounds what is left, so the call need not wait for its reader to end.
void GrpcClientCall::OnEndOfData() {
  if (detached_) return;
  needs_reset_ =
      nghttp2_session_get_stream_local_close(client_.session(), static_cast<int32_t>(id())) == 0;
  ReadRegardless();
  Http2Stream::OnEndOfData();
}

void GrpcClientCall::OnLargeMessage(AccountedMessage message) {
  if (reply_.has_value())
    return OnReadError(ProtocolError("the method has one reply, and the server sent more"));
  reply_ = std::move(message.message);
}

void GrpcClientCall::OnEndOfMessages(bool cut_short) {
  const absl::Status status = status_.status();
  if (!status_.has_status()) return OnReadError(status);
  const bool streams_replies = stream() != nullptr && stream()->peer_streams();
  if (status.ok() && cut_short) return OnReadError(ProtocolError("the last reply is cut short"));
  if (status.ok() && !streams_replies && !reply_.has_value()) {
    return OnReadError(ProtocolError("the method has one reply, and the server sent none"));
  }
  OutgoingCall& call = Detach();
  call.answer_metadata = std::move(metadata_);
  if (status.ok())
    return client_.owner_.OnBufferedReply(call, std::move(reply_).value_or(MessageBuffer()));
  client_.owner_.OnError(call, not_run_ ? GrpcClientEndpoint::Refusal(call, status) : status);
}

void GrpcClientCall::OnReadError(const absl::Status& why) {
  OutgoingCall& call = Detach();
  client_.owner_.OnError(call, Prefixed(call.method->name, why));
}

void GrpcClientCall::OnClosed(uint32_t error_code) {
  needs_reset_ = false;
  if (error_code == NGHTTP2_REFUSED_STREAM) {
    const absl::Status& go_away = client_.go_away_;
    return client_.owner_.OnLost(
        Detach(), go_away.ok() ? StatusOfReset(error_code) : NotRun(go_away), Loss::kGoAway);
  }
  // A server resets a call whose deadline has passed, which may be before this side's timer has
  // run.
  const bool expired = call_.deadline <= client_.loop().clock().Now();
  OnReadError(expired ? absl::DeadlineExceededError("the deadline passed before the reply came")
                      : StatusOfReset(error_code));
}

}  // namespace darpc::internal
