#pragma once

#include <cstdint>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "services/namenode/server/store/cluster_records.h"

namespace namenode {

// The blocks that one datanode should have, and those that it has yet to delete. A block is first
// held by a lease or a file, then has a tombstone, and is then gone. The DatanodeManager owns it
// and guards it with its mutex.
class BlockInventory {
 public:
  struct Tombstones {
    absl::btree_map<BlockId, Tombstone> blocks;
    uint64_t bytes = 0;
  };

  void Hold(BlockId block, uint32_t length) {
    held_.insert(block);
    held_bytes_ += FootprintOf(length);
  }

  void Release(BlockId block, uint32_t length) {
    held_.erase(block);
    held_bytes_ -= FootprintOf(length);
  }

  void AddTombstone(BlockId block, Tombstone tombstone, bool issued_by_this_run) {
    Tombstones& tombstones = issued_by_this_run ? of_this_run_ : of_earlier_runs_;
    tombstones.blocks.emplace(block, tombstone);
    tombstones.bytes += FootprintOf(tombstone.length);
  }

  // Returns false if the block has no tombstone.
  bool EraseTombstone(BlockId block) {
    Tombstones& tombstones = of_this_run_.blocks.contains(block) ? of_this_run_ : of_earlier_runs_;
    const auto erased = tombstones.blocks.extract(block);
    if (erased) tombstones.bytes -= FootprintOf(erased.mapped().length);
    return !erased.empty();
  }

  BlockState StateOf(BlockId block) const {
    if (held_.contains(block)) return BLOCK_STATE_HELD;
    return of_this_run_.blocks.contains(block) || of_earlier_runs_.blocks.contains(block)
               ? BLOCK_STATE_FREEING
               : BLOCK_STATE_UNKNOWN;
  }

  const absl::btree_set<BlockId>& held() const { return held_; }
  uint64_t held_bytes() const { return held_bytes_; }

  // The tombstones are divided by the run that issued their blocks.
  const Tombstones& of_this_run() const { return of_this_run_; }
  const Tombstones& of_earlier_runs() const { return of_earlier_runs_; }

  // Both count the held blocks and those with a tombstone.
  uint64_t blocks() const {
    return held_.size() + of_this_run_.blocks.size() + of_earlier_runs_.blocks.size();
  }
  uint64_t bytes() const { return held_bytes_ + of_this_run_.bytes + of_earlier_runs_.bytes; }

 private:
  static uint64_t FootprintOf(uint32_t length) { return Footprint(StoredBytes(length)); }

  absl::btree_set<BlockId> held_;
  uint64_t held_bytes_ = 0;
  Tombstones of_this_run_;
  Tombstones of_earlier_runs_;
};

}  // namespace namenode
