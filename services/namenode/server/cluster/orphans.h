#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/btree_map.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

// The blocks that a datanode has reported, that belong to no file, and that are not proven to be
// garbage. They are kept until an operator discards them. The DatanodeManager owns it and guards it
// with its mutex.
class Orphans {
 public:
  // Maps each block to its footprint.
  using Blocks = absl::btree_map<BlockId, uint64_t>;

  // Orphans beyond this limit stay on the datanode uncounted, until the others are discarded.
  static constexpr size_t kMaxBlocks = size_t{1} << 22;

  void Add(BlockId block, uint64_t footprint) {
    if (blocks() == kMaxBlocks || discarded_.contains(block)) return;
    if (kept_.emplace(block, footprint).second) kept_bytes_ += footprint;
  }

  void DiscardAll() {
    discarded_.merge(kept_);
    discarded_bytes_ += kept_bytes_;
    kept_bytes_ = 0;
  }

  void OnFreed(BlockId block) {
    if (const auto freed = discarded_.extract(block)) discarded_bytes_ -= freed.mapped();
  }

  uint64_t kept_blocks() const { return kept_.size(); }
  uint64_t kept_bytes() const { return kept_bytes_; }

  // Returns the discarded blocks that the datanode has yet to delete.
  const Blocks& discarded() const { return discarded_; }

  // Both count the kept blocks and the discarded ones.
  uint64_t blocks() const { return kept_.size() + discarded_.size(); }
  uint64_t bytes() const { return kept_bytes_ + discarded_bytes_; }

 private:
  Blocks kept_;
  Blocks discarded_;
  uint64_t kept_bytes_ = 0;
  uint64_t discarded_bytes_ = 0;
};

}  // namespace namenode
