#include "src/protocol/bulk_state.h"

namespace darpc::internal {

BulkState::BulkState(Endpoint& endpoint, Side side, size_t quota)
    : outgoing(endpoint),

      incoming(endpoint, quota),
      offers(endpoint),
      transfers(endpoint, side == Side::kClient ? GrantGone() : AttachmentGone()) {}

absl::Status BulkState::OnFrame(const Frame& frame) {
  switch (frame.type) {
    case FrameType::kPiece:
      return incoming.OnPiece(frame.ticket, frame.payload);
    case FrameType::kMessage:
    case FrameType::kHalfClose:
    case FrameType::kWindow:
      return OnStreamFrame(frame);
    case FrameType::kOffer:
      return transfers.OnOffer(frame);
    case FrameType::kKey:
      return transfers.OnKey(frame);
    case FrameType::kContent:
      return transfers.OnContent(frame);
    case FrameType::kRevoke:
      transfers.Release(AsOffer(frame.ticket));
      return absl::OkStatus();
    case FrameType::kReleased:
      offers.OnReleased(frame);
      return absl::OkStatus();
    case FrameType::kRead:
      return offers.OnRead(frame);
    case FrameType::kWrite:
      return offers.OnWrite(frame);
    case FrameType::kData:
      return transfers.OnData(frame);
    case FrameType::kDone:
      return transfers.OnDone(frame);
    default:
      return BadFrame(frame);
  }
}

absl::Status BulkState::OnStreamFrame(const Frame& frame) {
  const auto found = streams.find(frame.ticket);
  if (found == streams.end()) return absl::OkStatus();  // The call has ended.
  return found->second.OnFrame(frame, incoming);
}

void BulkState::Forget(Ticket ticket, const absl::Status& why) {
  const auto stream = streams.extract(ticket);  // Its unfinished message refers to it.
  if (stream) stream.mapped().Detach();
  outgoing.Drop(ticket);
  incoming.Drop(ticket, why);
}

void BulkState::End(const absl::Status& why) {
  for (auto& [ticket, stream] : streams) stream.Detach();
  outgoing.End();
  incoming.End(why);
  transfers.End(why);
  offers.End();
}

}  // namespace darpc::internal
