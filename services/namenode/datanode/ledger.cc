#include "services/namenode/datanode/ledger.h"

#include <chrono>

#include "services/namenode/datanode/block_store.h"

namespace namenode {

absl::StatusOr<Ledger::Charge> Ledger::Add(BlockId block, uint32_t bytes) {
  const std::lock_guard lock(mutex_);
  if (absl::Status room = CheckCapacity(bytes, used_, capacity_); !room.ok()) return room;
  used_ += Footprint(bytes);
  blocks_.insert(block);
  return Charge(nullptr, [self = shared_from_this(), block, bytes](std::nullptr_t) {
    self->Remove(block, bytes);
  });
}

void Ledger::Remove(BlockId block, uint32_t bytes) {
  const std::lock_guard lock(mutex_);
  used_ -= Footprint(bytes);
  blocks_.erase(blocks_.find(block));
  removed_.notify_all();
}

std::vector<BlockId> Ledger::AwaitGone(std::span<const BlockId> blocks, absl::Duration patience) {
  const auto deadline = std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(patience);
  std::vector<BlockId> gone;
  for (const BlockId block : blocks) {
    std::unique_lock lock(mutex_);
    if (removed_.wait_until(lock, deadline, [&] { return !blocks_.contains(block); })) {
      gone.push_back(block);
    }
  }
  return gone;
}

}  // namespace namenode
