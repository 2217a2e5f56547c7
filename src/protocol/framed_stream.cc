#include "src/protocol/framed_stream.h"

#include "src/base/errors.h"

namespace darpc::internal {

FramedStream::FramedStream(Endpoint& endpoint, Ticket ticket, std::shared_ptr<Stream> stream,
                           Stream::OnFailure on_failure)
    : endpoint_(endpoint), ticket_(ticket), stream_(std::move(stream)) {
  stream_->Attach(*this, endpoint, std::move(on_failure));
}

void FramedStream::Detach() {
  Unlink();
  stream_->Detach();
  large_rest_ = {};
  large_ = {};
}

absl::Status FramedStream::OnFrame(const Frame& frame, MessageAssembler& assembler) {
  if (frame.type == FrameType::kMessage) return OnMessage(frame, assembler);
  if (frame.type == FrameType::kWindow) {
    uint64_t cost = 0;
    if (!ByteReader(frame.payload).Get(cost)) return ProtocolError("a window update is cut short");
    return stream_->OnWindow(cost);
  }
  if (!stream_->peer_streams() || assembling_) return ProtocolError("a half-close is out of place");
  stream_->EndInput();
  return absl::OkStatus();
}

absl::Status FramedStream::OnMessage(const Frame& frame, MessageAssembler& assembler) {
  if (!stream_->peer_streams() || assembling_) {
    return ProtocolError("a streamed message is out of place");
  }
  if (!stream_->has_room()) return ProtocolError("a stream's window is overrun");
  if ((frame.flags & FrameHeader::kMore) == 0) {
    stream_->Deliver(frame.payload);
    return absl::OkStatus();
  }
  assembling_ = true;
  return assembler.Expect(ticket_, frame.payload, MessageAssembler::Kind::kStreamed,
                          [this](absl::StatusOr<AccountedMessage> received) {
                            assembling_ = false;
                            stream_->Deliver(std::move(received));
                          });
}

bool FramedStream::Emit() {
  if (const uint64_t cost = stream_->TakeWindow(); cost > 0) {
    ByteWriter(endpoint_.Write({.type = FrameType::kWindow, .ticket = ticket_}, sizeof cost))
        .Put(cost);
    return true;
  }
  if (!large_rest_.empty()) {
    WritePiece(endpoint_, ticket_, large_rest_);
    if (large_rest_.empty()) large_ = {};
    return true;
  }
  Stream::Output output = stream_->TakeOutput();
  if (output.half_close) endpoint_.Write({.type = FrameType::kHalfClose, .ticket = ticket_}, 0);
  if (!output.message.has_value()) return false;
  EmitMessage(*std::move(output.message));
  return true;
}

void FramedStream::EmitMessage(AccountedMessage next) {
  const Bytes bytes = next.message.bytes();
  if (bytes.size() <= endpoint_.slot_capacity()) {
    ByteWriter(endpoint_.Write({.type = FrameType::kMessage, .ticket = ticket_}, bytes.size()))
        .Put(bytes);
    return;
  }
  const auto size = static_cast<uint32_t>(bytes.size());
  ByteWriter(endpoint_.Write({FrameType::kMessage, FrameHeader::kMore, ticket_}, sizeof size))
      .Put(size);
  large_rest_ = bytes;
  large_ = std::move(next);
}

}  // namespace darpc::internal
