#include "services/namenode/client/block_cache.h"

namespace namenode::internal {

std::optional<BlockSource> BlockCache::Find(int index) {
  const MutexLock lock(mutex_);
  const auto found = positions_.find(index);
  if (found == positions_.end()) return std::nullopt;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->second;
}

void BlockCache::Put(int index, BlockSource source) {
  Entries leaving;
  const MutexLock lock(mutex_);
  MoveOut(index, leaving);
  entries_.emplace_front(index, std::move(source));
  positions_[index] = entries_.begin();
  if (entries_.size() > capacity_) MoveOut(entries_.back().first, leaving);
}

void BlockCache::Forget(int index) {
  Entries leaving;
  const MutexLock lock(mutex_);
  MoveOut(index, leaving);
}

void BlockCache::MoveOut(int index, Entries& leaving) {
  if (const auto place = positions_.extract(index)) {
    leaving.splice(leaving.end(), entries_, place.mapped());
  }
}

}  // namespace namenode::internal
