// The first bytes that each side sends, before a Link exists: rdma_cm's private data on verbs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/options.h"
#include "src/base/bytes.h"
#include "src/transport/common/link.h"
#include "src/transport/common/one_sided.h"

namespace darpc::internal {

// The smallest limit on private data with a refusal: InfiniBand's.
inline constexpr size_t kMaxPreambleSize = 148;

struct Preamble {
  int slot_size = 0;
  int receive_slots = 0;
  RemoteKey probe_source =
      {};  // Verbs: one byte that the peer may read to see that this host is there.
  std::optional<int> core = {};  // The server's core that a client asks for.
};

inline int SlotSizeOn(Transport transport, const LinkOptions& options) {
  if (transport == Transport::kRdma) return options.slot_size;
  return std::max(options.slot_size, options.bulk_slot_size.value_or(0));
}

inline Preamble PreambleOf(Transport transport, const LinkOptions& options,
                           std::optional<int> core = {}, RemoteKey probe_source = {}) {
  return {SlotSizeOn(transport, options), options.receive_queue_depth, probe_source, core};
}

std::vector<std::byte> EncodePreamble(const Preamble& preamble);

// What a server sends instead, to turn a client away.
std::vector<std::byte> EncodeRefusal(const absl::Status& why);

// Takes either, with any padding after it. A refusal comes back as its status.
absl::StatusOr<Preamble> DecodePreamble(Bytes bytes);

// Whether `bytes` come from darpc at all, in any version.
bool IsPreamble(Bytes bytes);

// For a byte stream: how many more bytes to read behind `start` before asking again. None once it
// is a whole preamble, or cannot become one.
size_t MissingFromPreamble(Bytes start);

// What holds for a connection between this side and the sender of `theirs`.
LinkInfo Negotiate(Transport transport, Peer peer, const LinkOptions& ours, const Preamble& theirs);

}  // namespace darpc::internal
