// The process's pool behind `Buffer::Allocate`. It carves multiples of 4 KiB out of a few large
// Segments, so that one registration serves many buffers. For any thread.
#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "darpc/buffer.h"

namespace darpc::internal {

absl::StatusOr<Buffer> TakeFromBufferPool(size_t size);

// Gives up the Segments that it keeps unused for later, and with them their registrations.
void TrimBufferPool();

}  // namespace darpc::internal
