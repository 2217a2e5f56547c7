// The preamble is what each side sends before a Link exists. On verbs it is rdma_cm's private data.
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

// InfiniBand allows this much private data with a refusal, which is the smallest such limit.
inline constexpr size_t kMaxPreambleSize = 148;

struct Preamble {
  int slot_size = 0;
  int receive_slots = 0;
  RemoteKey probe_source = {};   // On verbs, the peer reads this byte to check on this host.
  std::optional<int> core = {};  // A client may ask for one of the server's cores.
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

// A server sends a refusal in place of its preamble to turn a client away.
std::vector<std::byte> EncodeRefusal(const absl::Status& why);

// Decodes a preamble or a refusal, and ignores any padding. A refusal is returned as its status.
absl::StatusOr<Preamble> DecodePreamble(Bytes bytes);

// Tells whether `bytes` come from any version of darpc.
bool IsPreamble(Bytes bytes);

// Returns how many more bytes of a stream to read after `start` before asking again. That is zero
// once `start` is a whole preamble, or cannot become one.
size_t MissingFromPreamble(Bytes start);

// Returns the settings of a connection between this side and the sender of `theirs`.
LinkInfo Negotiate(Transport transport, Peer peer, const LinkOptions& ours, const Preamble& theirs);

}  // namespace darpc::internal
