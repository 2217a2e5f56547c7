#include "src/protocol/call_headers.h"

#include "absl/strings/cord.h"
#include "darpc/region.h"
#include "src/base/errors.h"
#include "src/base/metadata.h"

namespace darpc::internal {
namespace {

absl::Status Misplaced() {
  return ProtocolError("metadata is not followed by the frame that it belongs to");
}

}  // namespace

absl::Status CheckSize(std::string_view what, const Metadata& metadata) {
  if (metadata.byte_size() <= Metadata::kMaxBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      Cat(what, " takes ", metadata.byte_size(), " bytes, and the limit is ", Metadata::kMaxBytes));
}

Metadata PayloadsOf(const absl::Status& status) {
  Metadata payloads;
  status.ForEachPayload([&](absl::string_view url, const absl::Cord& value) {
    const std::string_view key(url.data(), url.size());
    if (!IsMark(key)) payloads.Add(key, std::string(value));
  });
  return payloads;
}

absl::Status WithPayloads(absl::Status status, const Metadata& payloads) {
  for (const auto [key, value] : payloads) {
    if (IsMark(key)) continue;
    status.SetPayload({key.data(), key.size()},
                      absl::Cord(absl::string_view(value.data(), value.size())));
  }
  return status;
}

absl::Status CallHeadersReader::Add(const Frame& piece) {
  if (std::exchange(started_, true) && piece.ticket != ticket_) return Misplaced();
  ticket_ = piece.ticket;
  if (piece.type == FrameType::kAttachments) {
    const bool valid = ByteReader(piece.payload).Get(attachments_.first, attachments_.count) &&
                       attachments_.count <= Attachment::kMaxPerCall;
    return valid ? absl::OkStatus() : BadFrame(piece, "a list of attachments is malformed");
  }
  std::vector<std::byte>& bytes = piece.type == FrameType::kMetadata ? metadata_ : payloads_;
  if (bytes.size() + piece.payload.size() > Metadata::kMaxBytes) {
    return ProtocolError("metadata is beyond the limit");
  }
  bytes.insert(bytes.end(), piece.payload.begin(), piece.payload.end());
  return absl::OkStatus();
}

absl::StatusOr<CallHeaders> CallHeadersReader::Take(Ticket ticket) {
  if (std::exchange(started_, false) && ticket != ticket_) return Misplaced();
  std::optional<Metadata> metadata = DecodeMetadata(std::exchange(metadata_, {}));
  std::optional<Metadata> payloads = DecodeMetadata(std::exchange(payloads_, {}));
  if (!metadata.has_value() || !payloads.has_value()) return ProtocolError("metadata is cut short");
  return CallHeaders{*std::move(metadata), *std::move(payloads), std::exchange(attachments_, {})};
}

}  // namespace darpc::internal
