// Allocates from the pool behind `Buffer::Allocate`, which carves multiples of 4 KiB out of a few
// large Segments, so that one registration serves many buffers. Any thread may call it.
#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "darpc/buffer.h"

namespace darpc::internal {

absl::StatusOr<Buffer> TakeFromBufferPool(size_t size);

// Frees the pool's unused Segments, and with them their registrations.
void TrimBufferPool();

}  // namespace darpc::internal
