// The one budget for all the memory that darpc registers with RDMA devices in this process.
#pragma once

#include <cstddef>

namespace darpc {

// In bytes.
struct PinnedMemory {
  size_t budget = 0;
  size_t receiving = 0;  // Slots.
  size_t sending = 0;    // Slots.
  size_t bulk = 0;       // Buffers.
};

PinnedMemory PinnedMemoryInUse();

// The default is three quarters of the locked-memory limit, since devices' queues count against
// that too, and at most a quarter of the host's memory. A lower budget takes nothing back.
void SetPinnedMemoryBudget(size_t bytes);

}  // namespace darpc
