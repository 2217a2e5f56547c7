// The layout of slots and frames. docs/protocol.md is the specification.
#pragma once

#include <cstddef>
#include <cstdint>

#include "darpc/internal/method.h"
#include "src/base/bytes.h"
#include "src/base/limits.h"

namespace darpc::internal {

// Names a call on its connection. The generation is the request's number there, counted from 1, so
// it also says which requests came before which.
class Ticket {
 public:
  static constexpr int kIndexBits = 16;
  static constexpr uint64_t kMaxGeneration = (uint64_t{1} << (64 - kIndexBits)) - 1;
  static_assert(kMaxQueueDepth <= 1 << kIndexBits);

  Ticket() = default;
  explicit Ticket(uint64_t bits) : bits_(bits) {}
  Ticket(uint16_t index, uint64_t generation) : bits_(generation << kIndexBits | index) {}

  uint64_t bits() const { return bits_; }
  uint16_t index() const { return static_cast<uint16_t>(bits_); }
  uint64_t generation() const { return bits_ >> kIndexBits; }

  friend bool operator==(Ticket, Ticket) = default;

 private:
  uint64_t bits_ = 0;
};

// Shows a core that another core's accept hook has sent this client to it. It travels as the ticket
// of a redirect, and of the hello that follows.
enum class Pass : uint64_t { kNone };

struct SlotHeader {
  static constexpr size_t kSize = 4;
  static constexpr uint16_t kShortOfCredits = 1 << 0;

  uint16_t credits = 0;
  uint16_t flags = 0;
};

enum class FrameType : uint8_t {
  kHello = 1,
  kWelcome = 2,
  kRequest = 3,
  kReply = 4,
  kError = 5,
  kCancel = 6,
  kPing = 7,
  kPong = 8,
  kGoAway = 9,
  kClose = 10,
  kMetadata = 11,
  kPayloads = 12,
  kRedirect = 13,

  // A side that does not know a type from here up skips the frame.
  kFirstOptional = 128,
};

struct FrameHeader {
  static constexpr size_t kSize = 12;

  static constexpr uint8_t kMore = 1 << 0;      // The message goes on in another frame.
  static constexpr uint8_t kEnd = 1 << 1;       // This side's last message of the call.
  static constexpr uint8_t kDeadline = 1 << 2;  // A request with a deadline.
  static constexpr uint8_t kNotRun = 1 << 3;    // An error for a request that no handler saw.

  FrameType type = {};
  uint8_t flags = 0;
  Ticket ticket = {};
};

struct Frame : FrameHeader {
  Bytes payload;
};

// Bits that the two sides offer each other in the handshake. Version 1 has none.
inline constexpr uint32_t kNoFeatures = 0;

inline constexpr size_t kHelloPrefixSize = sizeof(uint32_t) + sizeof(int64_t);
inline constexpr size_t kWelcomeSize = 2 * sizeof(uint32_t) + 2 * sizeof(uint16_t);
inline constexpr size_t kDeadlineSize = 2 * sizeof(int64_t);

constexpr size_t MaxPayloadSize(size_t slot_size) {
  return slot_size - SlotHeader::kSize - FrameHeader::kSize;
}
static_assert(MaxPayloadSize(kMaxSlotSize) <= UINT16_MAX);

// One limit for requests, with a deadline or without, and for replies.
constexpr size_t MaxMessageSize(size_t slot_size) {
  return MaxPayloadSize(slot_size) - sizeof(MethodId) - kDeadlineSize;
}

// Returns where the payload goes.
inline std::byte* WriteFrameHeader(std::byte* at, const FrameHeader& header, size_t payload_size) {
  ByteWriter writer(at);
  writer.Put(header.type).Put(header.flags).Put(static_cast<uint16_t>(payload_size));
  return writer.Put(header.ticket.bits()).next();
}

// False if the bytes end before the frame does.
[[nodiscard]] inline bool ReadFrame(ByteReader& reader, Frame& frame) {
  uint16_t size = 0;
  uint64_t ticket = 0;
  if (!reader.Get(frame.type, frame.flags, size, ticket)) return false;
  frame.ticket = Ticket(ticket);
  return reader.Take(size, frame.payload);
}

}  // namespace darpc::internal
