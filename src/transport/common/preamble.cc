#include "src/transport/common/preamble.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/limits.h"

namespace darpc::internal {
namespace {

constexpr std::string_view kMagic = "dRPC";
constexpr uint8_t kOldestVersion = 1;
constexpr uint8_t kNewestVersion = 1;

// The head holds the magic, two versions, the body's length and a status code, in every version.
constexpr size_t kHeadSize = 8;
constexpr size_t kBodySizeOffset = 6;
constexpr size_t kBodySize = 22;
constexpr uint16_t kAnyCore = 0xffff;
static_assert(kHeadSize + kBodySize <= 56, "InfiniBand's limit on private data with a connect");

ByteWriter WriteHead(std::vector<std::byte>& bytes, absl::StatusCode code, size_t body_size) {
  bytes.resize(kHeadSize + body_size);
  ByteWriter writer(bytes.data());
  writer.Put(AsBytes(kMagic)).Put(kOldestVersion).Put(kNewestVersion);
  writer.Put(static_cast<uint8_t>(body_size)).Put(static_cast<uint8_t>(code));
  return writer;
}

absl::Status Mismatch(std::string_view detail) {
  return WithCause(ConnectFailure::kVersionMismatch,
                   absl::FailedPreconditionError(Cat("version mismatch: ", detail)));
}

}  // namespace

std::vector<std::byte> EncodePreamble(const Preamble& preamble) {
  std::vector<std::byte> bytes;
  WriteHead(bytes, absl::StatusCode::kOk, kBodySize)
      .Put(static_cast<uint32_t>(preamble.slot_size))
      .Put(static_cast<uint32_t>(preamble.receive_slots))
      .Put(preamble.probe_source.address)
      .Put(preamble.probe_source.key)
      .Put(static_cast<uint16_t>(preamble.core.value_or(kAnyCore)));
  return bytes;
}

std::vector<std::byte> EncodeRefusal(const absl::Status& why) {
  const std::string_view text = Truncated(MessageOf(why), kMaxPreambleSize - kHeadSize);
  std::vector<std::byte> bytes;
  WriteHead(bytes, why.code(), text.size()).Put(AsBytes(text));
  return bytes;
}

bool IsPreamble(Bytes bytes) { return AsText(bytes).starts_with(kMagic); }

size_t MissingFromPreamble(Bytes start) {
  if (!kMagic.starts_with(AsText(start).substr(0, kMagic.size()))) return 0;
  if (start.size() < kHeadSize) return kHeadSize - start.size();
  const size_t size = kHeadSize + std::to_integer<size_t>(start[kBodySizeOffset]);
  return size - std::min(size, start.size());
}

absl::StatusOr<Preamble> DecodePreamble(Bytes bytes) {
  ByteReader reader(bytes);
  uint32_t magic = 0;
  uint8_t oldest = 0;
  uint8_t newest = 0;
  uint8_t body_size = 0;
  uint8_t code = 0;
  if (!reader.Get(magic, oldest, newest, body_size, code) || !IsPreamble(bytes)) {
    return Mismatch(
        "the peer does not speak darpc; the address of a gRPC server starts with grpc://");
  }
  if (oldest > kNewestVersion || newest < kOldestVersion) {
    return Mismatch(Cat("the peer speaks protocol versions ", oldest, " to ", newest,
                        ", this side ", kOldestVersion, " to ", kNewestVersion,
                        "; upgrade the older one"));
  }
  Bytes body;
  if (!reader.Take(body_size, body)) return Mismatch("the peer's preamble is cut short");
  if (code != 0) {
    const absl::Status refusal = PeerError(code, AsText(body));
    // A server that refuses with this code could not accept the client's preamble.
    if (absl::IsFailedPrecondition(refusal)) {
      return WithCause(ConnectFailure::kVersionMismatch, Prefixed("the server reports", refusal));
    }
    return Rejection(refusal);
  }

  uint32_t slot_size = 0;
  uint32_t receive_slots = 0;
  RemoteKey probe_source;
  uint16_t core = 0;
  if (!ByteReader(body).Get(slot_size, receive_slots, probe_source.address, probe_source.key,
                            core) ||
      slot_size < kMinSlotSize || slot_size > kMaxSlotSize || receive_slots < kMinReceiveSlots ||
      receive_slots > kMaxSlots) {
    return Mismatch("the peer's preamble has sizes out of range");
  }
  return Preamble{static_cast<int>(slot_size), static_cast<int>(receive_slots), probe_source,
                  core != kAnyCore ? std::optional<int>(core) : std::nullopt};
}

LinkInfo Negotiate(Transport transport, Peer peer, const LinkOptions& ours,
                   const Preamble& theirs) {
  return {.transport = transport,
          .peer = std::move(peer),
          .queue_pair_number = std::nullopt,
          .slot_size = static_cast<size_t>(std::min(SlotSizeOn(transport, ours), theirs.slot_size)),
          .peer_receive_slots = theirs.receive_slots};
}

}  // namespace darpc::internal
