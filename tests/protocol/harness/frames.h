// These functions build slots and frames. They spell out the layout without the library's reader
// and writer, so that tests notice any change to the wire format.
#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "darpc/internal/method.h"
#include "src/base/clock.h"
#include "src/protocol/wire.h"

namespace darpc::internal::harness {

inline constexpr Method kMethod("test.Api/Call", Repeatable::kNo);
inline constexpr Method kStreamingMethod("test.Api/Chat", Repeatable::kNo, Streaming::kBoth);

// Both sides ask for this message limit in the handshake.
inline constexpr int kMessageLimit = 1 << 16;

// Returns the values' bytes one after another, each little-endian.
template <Field... Ts>
std::string Fields(Ts... values) {
  std::string bytes;
  const auto append = [&](uint64_t value, size_t size) {
    for (; size > 0; --size, value >>= 8) bytes += static_cast<char>(value);
  };
  (append(static_cast<uint64_t>(values), sizeof values), ...);
  return bytes;
}

struct OwnedFrame {
  FrameType type = {};
  uint8_t flags = 0;
  Ticket ticket = {};
  std::string payload = {};

  friend bool operator==(const OwnedFrame&, const OwnedFrame&) = default;
};
using Frames = std::vector<OwnedFrame>;

struct OwnedSlot {
  uint16_t credits = 0;
  uint16_t flags = 0;
  Frames frames = {};

  friend bool operator==(const OwnedSlot&, const OwnedSlot&) = default;
};
using Slots = std::vector<OwnedSlot>;

std::ostream& operator<<(std::ostream& out, const OwnedFrame& frame);
std::ostream& operator<<(std::ostream& out, const OwnedSlot& slot);

std::string Encode(const OwnedSlot& slot);

// Returns nothing unless `bytes` are a header and whole frames.
std::optional<OwnedSlot> Decode(std::string_view bytes);

// Returns a ticket for a client's nth request.
inline Ticket Nth(uint64_t n) { return {0, n}; }

OwnedFrame Hello(std::string_view greeting = {}, TimePoint sent = {}, uint32_t features = 0);
OwnedFrame Welcome(uint32_t queue_depth, uint32_t features = 0);
inline constexpr uint32_t kWithBackpressure = 1;
inline constexpr uint32_t kWithBulk = 2;
inline constexpr uint32_t kWithTerms = 4;
inline constexpr uint32_t kWithAllFeatures = kWithBackpressure | kWithBulk | kWithTerms;
OwnedFrame Request(Ticket ticket, std::string_view message = {});
OwnedFrame TimedRequest(Ticket ticket, TimePoint sent, absl::Duration timeout);
OwnedFrame Reply(Ticket ticket, std::string_view message = {});
OwnedFrame Error(Ticket ticket, const absl::Status& status);
OwnedFrame Refusal(Ticket ticket, const absl::Status& status);
OwnedFrame Close(Ticket last_accepted, const absl::Status& why);
OwnedFrame StreamingRequest(Ticket ticket, Streaming sides);

// Makes `frame`, which has no message, announce a large message of `size` bytes.
OwnedFrame LargeHead(OwnedFrame frame, uint32_t size);

OwnedFrame MetadataOf(Ticket ticket, std::string_view key, std::string_view value);
inline OwnedFrame Cancel(Ticket ticket) { return {FrameType::kCancel, 0, ticket}; }
inline OwnedFrame GoAway(Ticket last_accepted) { return {FrameType::kGoAway, 0, last_accepted}; }
inline OwnedFrame Ping() { return {FrameType::kPing}; }
inline OwnedFrame Pong() { return {FrameType::kPong}; }
inline OwnedFrame Pause() { return {FrameType{30}}; }
inline OwnedFrame Proceed(Ticket ticket = {}) { return {FrameType{31}, 0, ticket}; }

}  // namespace darpc::internal::harness
