#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

// Counts memory blocks against the capacity, in the same way as the NameNode. Any thread may call
// it. The MemoryStore creates it with make_shared, and each Reservation shares its ownership, since
// a device may release a block after the datanode is destroyed.
class CapacityTracker : public std::enable_shared_from_this<CapacityTracker> {
 public:
  // A block is counted until the last copy of its Reservation is destroyed.
  using Reservation = std::shared_ptr<const void>;

  explicit CapacityTracker(uint64_t capacity) : capacity_(capacity) {}

  absl::StatusOr<Reservation> Reserve(BlockId block, uint32_t bytes);

  // Waits up to `timeout` for all of `blocks` to be released, and returns those that are.
  std::vector<BlockId> AwaitReleased(std::span<const BlockId> blocks, absl::Duration timeout);

 private:
  void Release(BlockId block, uint32_t bytes);

  const uint64_t capacity_;

  Mutex mutex_;
  std::condition_variable_any released_;
  uint64_t used_ ABSL_GUARDED_BY(mutex_) = 0;
  // A writer may retry before its first attempt is released.
  std::multiset<BlockId> blocks_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode
