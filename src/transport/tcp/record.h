// After the preambles, the byte stream is a sequence of records. A record is a length word and then
// that many bytes of one slot.
#pragma once

#include <cstddef>
#include <cstdint>

#include "src/base/limits.h"

namespace darpc::internal::tcp {

using RecordWord = uint32_t;

inline constexpr size_t kMaxRecordSize = sizeof(RecordWord) + kMaxSlotSize;

// A probe is a record without a slot, which the peer's kernel acknowledges. It costs no credit.
inline constexpr RecordWord kProbe = 0x626f7270;  // "prob"
static_assert(kProbe > kMaxSlotSize);

}  // namespace darpc::internal::tcp
