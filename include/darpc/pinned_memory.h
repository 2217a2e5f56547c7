// One budget covers all the memory that darpc registers with RDMA devices in this process.
#pragma once

#include <cstddef>

namespace darpc {

// All figures are in bytes.
struct PinnedMemory {
  size_t budget = 0;
  size_t receiving = 0;  // Receive slots use this much.
  size_t sending = 0;    // Send slots use this much.
  size_t bulk = 0;       // Buffers use this much.
};

PinnedMemory PinnedMemoryInUse();

// The default is three quarters of the locked-memory limit, since devices' queues count against
// that too, and at most a quarter of the host's memory. Lowering the budget does not unpin memory.
void SetPinnedMemoryBudget(size_t bytes);

}  // namespace darpc
