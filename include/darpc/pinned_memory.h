// One budget covers all the memory that darpc registers with RDMA devices in this process.
#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "darpc/buffer.h"
#include "darpc/options.h"

namespace darpc {

// All figures are in bytes.
struct PinnedMemory {
  size_t budget = 0;
  size_t receiving = 0;  // Receive slots and completion queues use this much.
  size_t sending = 0;    // Send slots and queue pairs use this much.
  size_t bulk = 0;       // Buffers use this much.
};

PinnedMemory PinnedMemoryInUse();

// The default is fifteen sixteenths of the locked-memory limit, and at most a quarter of the memory
// that the process may use. Lowering the budget does not unpin memory.
void SetPinnedMemoryBudget(size_t bytes);

// Registers a buffer from `Allocate` or `Register` with every RDMA device that has an IP address,
// so that no transfer has to wait for that. The registrations serve connections with the same
// `trust_peers`, and last as long as the memory. It blocks until that is done. It fails if a device
// refuses, and succeeds on a host without devices.
absl::Status PinMemory(const Buffer& buffer, const LinkOptions& link = {});

}  // namespace darpc
