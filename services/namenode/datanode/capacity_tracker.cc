#include "services/namenode/datanode/capacity_tracker.h"

#include <chrono>

#include "services/namenode/datanode/block_store.h"

namespace namenode {

absl::StatusOr<CapacityTracker::Reservation> CapacityTracker::Reserve(BlockId block,
                                                                      uint32_t bytes) {
  const MutexLock lock(mutex_);
  if (absl::Status room = CheckCapacity(bytes, used_, capacity_); !room.ok()) return room;
  used_ += Footprint(bytes);
  blocks_.insert(block);
  return Reservation(nullptr, [self = shared_from_this(), block, bytes](std::nullptr_t) {
    self->Release(block, bytes);
  });
}

void CapacityTracker::Release(BlockId block, uint32_t bytes) {
  const MutexLock lock(mutex_);
  used_ -= Footprint(bytes);
  blocks_.erase(blocks_.find(block));
  released_.notify_all();
}

std::vector<BlockId> CapacityTracker::AwaitReleased(std::span<const BlockId> blocks,
                                                    absl::Duration timeout) {
  const auto deadline = std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(timeout);
  std::vector<BlockId> gone;
  for (const BlockId block : blocks) {
    MutexLock lock(mutex_);
    const auto is_released = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return !blocks_.contains(block);
    };
    if (released_.wait_until(mutex_, deadline, is_released)) gone.push_back(block);
  }
  return gone;
}

}  // namespace namenode
