// This file defines the layout of slots and frames. docs/protocol.md is the specification.
#pragma once

#include <cstddef>
#include <cstdint>

#include "darpc/internal/method.h"
#include "darpc/internal/transfer_initiator.h"
#include "src/base/bytes.h"
#include "src/base/errors.h"
#include "src/base/limits.h"

namespace darpc::internal {

// Identifies a call on its connection. The generation numbers the connection's requests from 1, so
// it also gives their order.
class Ticket {
 public:
  static constexpr int kIndexBits = 16;
  static constexpr uint64_t kMaxGeneration = (uint64_t{1} << (64 - kIndexBits)) - 1;
  static_assert(kMaxQueueDepth <= 1 << kIndexBits);

  constexpr Ticket() = default;
  explicit Ticket(uint64_t bits) : bits_(bits) {}
  Ticket(uint16_t index, uint64_t generation) : bits_(generation << kIndexBits | index) {}

  uint64_t bits() const { return bits_; }
  uint16_t index() const { return static_cast<uint16_t>(bits_); }
  uint64_t generation() const { return bits_ >> kIndexBits; }

  friend bool operator==(Ticket, Ticket) = default;

  template <typename State>
  friend State AbslHashValue(State state, Ticket ticket) {
    return State::combine(std::move(state), ticket.bits_);
  }

 private:
  uint64_t bits_ = 0;
};

// Proves to a core that the accept hook on another core sent the client there. It travels in the
// ticket field of a redirect, and of the hello that follows.
enum class RedirectToken : uint64_t { kNone };

// A frame about an offer carries the offer's number in its ticket field.
inline Ticket AsTicket(OfferId id) { return Ticket(static_cast<uint64_t>(id)); }
inline OfferId AsOffer(Ticket ticket) { return OfferId{ticket.bits()}; }

inline bool IsAccess(Access access) {
  return access >= Access::kRead && access <= Access::kReadWrite;
}

// A stream's writer may add a message while fewer bytes than this are unread.
inline constexpr size_t kStreamWindow = size_t{256} << 10;

// One side may have this many reads and writes by frames under way.
inline constexpr size_t kMaxPendingTransfers = 8;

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
  kAttachments = 14,
  kTrim = 15,
  kPiece = 16,
  kMessage = 17,
  kHalfClose = 18,
  kWindow = 19,
  kOffer = 20,
  kKey = 21,
  kRevoke = 22,
  kReleased = 23,
  kRead = 24,
  kWrite = 25,
  kData = 26,
  kDone = 27,
  kChallenge = 28,
  kProof = 29,
  kPause = 30,
  kProceed = 31,
  kContent = 32,

  // A side that does not know a type from here up skips the frame.
  kFirstOptional = 128,
};

struct FrameHeader {
  static constexpr size_t kSize = 12;

  static constexpr uint8_t kMore = 1 << 0;      // Other frames continue this frame.
  static constexpr uint8_t kEnd = 1 << 1;       // The frame is a request or an answer.
  static constexpr uint8_t kDeadline = 1 << 2;  // The request has a deadline.
  static constexpr uint8_t kTerm = 1 << 2;      // The offer has a term.
  static constexpr uint8_t kNotRun = 1 << 3;    // The request or transfer was refused.

  // A request's Streaming is in these two bits.
  static constexpr int kStreamingShift = 4;
  static constexpr uint8_t kStreaming = 3 << kStreamingShift;

  FrameType type = {};
  uint8_t flags = 0;
  Ticket ticket = {};
};

struct Frame : FrameHeader {
  Bytes payload;
};

// The two sides exchange feature bits in the handshake, and use the features that both have.
inline constexpr uint32_t kNoFeatures = 0;
inline constexpr uint32_t kBackpressureFeature = 1 << 0;  // It adds the pause and proceed frames.

// It adds content frames, reads with a key, wide slots, and more attachments for each call.
inline constexpr uint32_t kBulkFeature = 1 << 1;

// It adds the flag for an offer with a term, and the byte counts of a released frame.
inline constexpr uint32_t kTermFeature = 1 << 2;
inline constexpr uint32_t kAllFeatures = kBackpressureFeature | kBulkFeature | kTermFeature;

inline constexpr size_t kMaxAttachmentsWithoutBulkFeature = 256;

// A request's attachments may bring this many bytes with them in content frames.
inline constexpr size_t kMaxContentSize = size_t{16} << 10;

// With backpressure, the pieces of a larger request wait for a proceed frame.
inline constexpr size_t kLargestUnaskedRequest = size_t{256} << 10;

// A proceed frame with this ticket ends a pause.
inline constexpr Ticket kAllCalls;

inline constexpr size_t kHelloPrefixSize = 2 * sizeof(uint32_t) + sizeof(int64_t);
inline constexpr size_t kWelcomeSize = 3 * sizeof(uint32_t) + 2 * sizeof(uint16_t);
inline constexpr size_t kDeadlineSize = 2 * sizeof(int64_t);
inline constexpr size_t kAttachmentsSize = sizeof(OfferId) + sizeof(uint16_t);
inline constexpr size_t kOfferSize = sizeof(uint64_t) + sizeof(Access);
inline constexpr size_t kKeySize = sizeof(uint64_t) + sizeof(uint32_t);

constexpr size_t MaxPayloadSize(size_t slot_size) {
  return slot_size - SlotHeader::kSize - FrameHeader::kSize;
}
static_assert(MaxPayloadSize(kMaxSlotSize) <= UINT16_MAX);

// Returns the size of the largest message that fits in a frame of any type.
constexpr size_t SlotCapacity(size_t slot_size) {
  return MaxPayloadSize(slot_size) - sizeof(MethodId) - kDeadlineSize;
}

[[gnu::cold]] inline absl::Status BadFrame(const Frame& frame,
                                           std::string_view what = "an unexpected frame") {
  return ProtocolError(Cat(what, " (type ", static_cast<int>(frame.type), ", flags ", frame.flags,
                           ", ", frame.payload.size(), " bytes)"));
}

// Returns where the payload goes.
inline std::byte* WriteFrameHeader(std::byte* at, const FrameHeader& header, size_t payload_size) {
  ByteWriter writer(at);
  writer.Put(header.type).Put(header.flags).Put(static_cast<uint16_t>(payload_size));
  return writer.Put(header.ticket.bits()).next();
}

// Returns false if the bytes end before the frame does.
[[nodiscard]] inline bool ReadFrame(ByteReader& reader, Frame& frame) {
  uint16_t size = 0;
  uint64_t ticket = 0;
  if (!reader.Get(frame.type, frame.flags, size, ticket)) return false;
  KeepAsRead();
  frame.ticket = Ticket(ticket);
  return reader.Take(size, frame.payload);
}

}  // namespace darpc::internal
