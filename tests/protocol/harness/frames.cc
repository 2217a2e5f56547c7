#include "tests/protocol/harness/frames.h"

#include "darpc/log.h"
#include "src/base/text.h"

namespace darpc::internal::harness {
namespace {

std::string StatusPayload(const absl::Status& status) {
  return Cat(Fields(static_cast<uint8_t>(status.code())), status.message());
}

int64_t Nanoseconds(TimePoint time) { return time.time_since_epoch().count(); }

}  // namespace

std::ostream& operator<<(std::ostream& out, const OwnedFrame& frame) {
  return out << Cat("{type ", static_cast<int>(frame.type), ", flags ", frame.flags, ", ticket ",
                    frame.ticket.index(), "/", frame.ticket.generation(), ", \"",
                    Printable(frame.payload), "\"}");
}

std::ostream& operator<<(std::ostream& out, const OwnedSlot& slot) {
  out << "[credits " << slot.credits << ", flags " << slot.flags;
  for (const OwnedFrame& frame : slot.frames) out << ", " << frame;
  return out << "]";
}

std::string Encode(const OwnedSlot& slot) {
  std::string bytes = Fields(slot.credits, slot.flags);
  for (const auto& [type, flags, ticket, payload] : slot.frames) {
    bytes += Fields(type, flags, static_cast<uint16_t>(payload.size()), ticket.bits());
    bytes += payload;
  }
  return bytes;
}

std::optional<OwnedSlot> Decode(std::string_view bytes) {
  ByteReader reader(AsBytes(bytes));
  OwnedSlot slot;
  if (!reader.Get(slot.credits, slot.flags)) return std::nullopt;
  while (!reader.rest().empty()) {
    OwnedFrame& frame = slot.frames.emplace_back();
    uint16_t size = 0;
    uint64_t ticket = 0;
    Bytes payload;
    if (!reader.Get(frame.type, frame.flags, size, ticket) || !reader.Take(size, payload)) {
      return std::nullopt;
    }
    frame.ticket = Ticket(ticket);
    frame.payload = AsText(payload);
  }
  return slot;
}

OwnedFrame Hello(std::string_view greeting, TimePoint sent, uint32_t features) {
  return {
      FrameType::kHello, 0, {}, Cat(Fields(features, Nanoseconds(sent), kMessageLimit), greeting)};
}

OwnedFrame Welcome(uint32_t queue_depth, uint32_t features) {
  return {FrameType::kWelcome,
          0,
          {},
          Fields(features, queue_depth, uint16_t{0}, uint16_t{1}, kMessageLimit)};
}

OwnedFrame Request(Ticket ticket, std::string_view message) {
  return {FrameType::kRequest, FrameHeader::kEnd, ticket, Cat(Fields(kMethod.id), message)};
}

OwnedFrame TimedRequest(Ticket ticket, TimePoint sent, absl::Duration timeout) {
  return {FrameType::kRequest, FrameHeader::kEnd | FrameHeader::kDeadline, ticket,
          Fields(kMethod.id, Nanoseconds(sent), absl::ToInt64Nanoseconds(timeout))};
}

OwnedFrame StreamingRequest(Ticket ticket, Streaming sides) {
  OwnedFrame request = Request(ticket);
  request.flags |= static_cast<uint8_t>(sides) << 4;
  return request;
}

OwnedFrame LargeHead(OwnedFrame frame, uint32_t size) {
  frame.flags |= FrameHeader::kMore;
  frame.payload += Fields(size);
  return frame;
}

OwnedFrame MetadataOf(Ticket ticket, std::string_view key, std::string_view value) {
  std::string entry =
      Fields(static_cast<uint32_t>(key.size()), static_cast<uint32_t>(value.size()));
  return {FrameType::kMetadata, 0, ticket, entry.append(key).append(value)};
}

OwnedFrame Reply(Ticket ticket, std::string_view message) {
  return {FrameType::kReply, FrameHeader::kEnd, ticket, std::string(message)};
}

OwnedFrame Error(Ticket ticket, const absl::Status& status) {
  return {FrameType::kError, FrameHeader::kEnd, ticket, StatusPayload(status)};
}

OwnedFrame Refusal(Ticket ticket, const absl::Status& status) {
  return {FrameType::kError, FrameHeader::kEnd | FrameHeader::kNotRun, ticket,
          StatusPayload(status)};
}

OwnedFrame Close(Ticket last_accepted, const absl::Status& why) {
  return {FrameType::kClose, 0, last_accepted, StatusPayload(why)};
}

}  // namespace darpc::internal::harness
