#pragma once

#include <cstdint>

#include "src/base/limits.h"

namespace darpc::internal::verbs {

// Names a Link within its Cluster. The generation tells a destroyed queue pair's late completions
// from its successor's. Queue pair numbers cannot do that, since devices reuse them.
struct LinkKey {
  uint32_t generation;
  uint16_t index;
};
static_assert(kMaxConnectionsPerCq <= 1 << 16);

// The fields of a wr_id. They name the operation, since a failed completion's opcode is undefined.
struct WorkId {
  enum class Op : uint16_t { kReceive, kSend, kProbe, kOneSided };

  static constexpr int kNumberBits = 14;
  static constexpr uint32_t kNumberMask = (1 << kNumberBits) - 1;
  static_assert(kMaxSlots <= kNumberMask);

  static uint64_t Pack(LinkKey link, Op op, uint32_t number) {
    return uint64_t{link.generation} << 32 | uint64_t{link.index} << 16 |
           static_cast<uint64_t>(op) << kNumberBits | (number & kNumberMask);
  }

  explicit WorkId(uint64_t bits)
      : link{static_cast<uint32_t>(bits >> 32), static_cast<uint16_t>(bits >> 16)},
        op(static_cast<Op>(static_cast<uint16_t>(bits) >> kNumberBits)),
        number(bits & kNumberMask) {}

  LinkKey link;
  Op op;
  // This is a receive's slot, the low bits of a send's sequence number, or how many one-sided
  // requests the completion stands for.
  uint32_t number;
};

}  // namespace darpc::internal::verbs
