// What follows the preambles on the byte stream: records, each a word and then that many bytes of
// one slot.
#pragma once

#include <cstddef>
#include <cstdint>

#include "src/base/limits.h"

namespace darpc::internal::tcp {

using RecordWord = uint32_t;

inline constexpr size_t kMaxRecordSize = sizeof(RecordWord) + kMaxSlotSize;

// A record without a slot, sent for the peer's kernel to acknowledge. It costs no credit.
inline constexpr RecordWord kProbe = 0x626f7270;  // "prob"
static_assert(kProbe > kMaxSlotSize);

}  // namespace darpc::internal::tcp
