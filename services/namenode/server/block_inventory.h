#pragma once

#include <cstdint>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "services/namenode/server/store/tombstones.h"

namespace namenode {

// The blocks that one datanode should have, and those that it has yet to delete. A block is first
// held by a lease or a file, then has a tombstone, and is then gone. The DatanodeManager owns it
// and guards it with its mutex.
class BlockInventory {
 public:
  using Tombstones = absl::btree_map<BlockId, Tombstone>;

  void Hold(BlockId block, uint32_t length) {
    held_.insert(block);
    held_bytes_ += FootprintOf(length);
  }

  void Release(BlockId block, uint32_t length) {
    held_.erase(block);
    held_bytes_ -= FootprintOf(length);
  }

  void AddTombstone(BlockId block, Tombstone tombstone) {
    tombstones_.emplace(block, tombstone);
    tombstone_bytes_ += FootprintOf(tombstone.length);
  }

  // Returns false if the block has no tombstone.
  bool EraseTombstone(BlockId block) {
    const auto erased = tombstones_.extract(block);
    if (erased) tombstone_bytes_ -= FootprintOf(erased.mapped().length);
    return !erased.empty();
  }

  BlockState StateOf(BlockId block) const {
    if (held_.contains(block)) return BLOCK_STATE_HELD;
    return tombstones_.contains(block) ? BLOCK_STATE_FREEING : BLOCK_STATE_UNKNOWN;
  }

  bool holds_blocks() const { return !held_.empty(); }
  const Tombstones& tombstones() const { return tombstones_; }
  uint64_t tombstone_bytes() const { return tombstone_bytes_; }

  // Both count the held blocks and those with a tombstone.
  uint64_t blocks() const { return held_.size() + tombstones_.size(); }
  uint64_t bytes() const { return held_bytes_ + tombstone_bytes_; }

 private:
  static uint64_t FootprintOf(uint32_t length) { return Footprint(StoredBytes(length)); }

  absl::btree_set<BlockId> held_;
  Tombstones tombstones_;
  uint64_t held_bytes_ = 0;
  uint64_t tombstone_bytes_ = 0;
};

}  // namespace namenode
