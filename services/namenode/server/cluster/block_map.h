#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/inlined_vector.h"
#include "services/namenode/server/cluster/datanode_record.h"
#include "services/namenode/server/store/cluster_records.h"
#include "services/namenode/server/store/history.h"

namespace namenode {

// One datanode's copy of a block. Its state is not stored: after a restart, the datanode's reports
// show it again.
struct Copy {
  enum class State : uint8_t {
    kBad,       // It is damaged or missing, or has yet to be made.
    kSuspect,   // Its datanode has to check it.
    kGood,      // Nothing is known against it.
    kVerified,  // Its datanode has just checked it, so other copies may be deleted.
  };

  DatanodeRecord* datanode;
  State state;
};

// These are the counts of a BlockHealth.
enum class Condition : uint8_t { kWhole, kAwaitingHosts, kShort, kUnavailable, kLost };

// A block of a file.
struct BlockInfo {
  Copy* CopyOn(const DatanodeRecord& datanode);
  const Copy* CopyOn(const DatanodeRecord& datanode) const;

  // All copies are of one class. A block without copies has none.
  StorageClass storage_class() const {
    return copies.empty() ? STORAGE_CLASS_ANY : copies.front().datanode->info.storage_class();
  }
  uint64_t footprint() const { return Footprint(StoredBytes(length)); }

  const Node* file;  // It may be read under the tree's lock, unless the block is removed.
  uint64_t offset;
  uint64_t checksum;
  absl::InlinedVector<Copy, 3> copies;
  uint32_t length;
  uint8_t replicas;
  bool is_removed = false;  // It is kept only until that is durable, and for open readers.

  // These belong to the Replicator.
  Condition condition = Condition::kWhole;
  std::optional<uint8_t> priority = {};  // It is set while the block is queued.
};

// Knows the copies of every block, and keeps each datanode's inventory in step with them. It
// collects the records that have changed, until the store's next commit. The DatanodeManager owns
// it and guards it with its mutex.
class BlockMap {
 public:
  using Blocks = absl::btree_map<BlockId, BlockInfo>;

  // Without a store, no changes are collected.
  BlockMap(DatanodeRecords& datanodes, const History& history, bool has_store)
      : datanodes_(datanodes), history_(history), has_store_(has_store) {}

  void Restore(const ClusterRecords& stored);

  // Adding or erasing a block invalidates all pointers to blocks.
  Blocks& blocks() { return blocks_; }
  BlockInfo* Find(BlockId id);

  // Adds a block that a lease has held until now.
  BlockInfo& Add(BlockId id, const BlockRecord& record);

  // A removal takes two steps. The first stores the tombstones, and the second lets the datanodes
  // hear of them.
  void BeginRemoval(BlockId id, BlockInfo& block);
  void FinishRemoval(BlockId id);

  void AddCopy(BlockId id, BlockInfo& block, DatanodeRecord& datanode, Copy::State state);
  void DeleteCopy(BlockId id, BlockInfo& block, DatanodeRecord& datanode);

  void AddTombstone(DatanodeRecord& datanode, BlockId id, Tombstone tombstone);
  void EraseTombstone(DatanodeRecord& datanode, BlockId id);

  void NoteChanged(const DatanodeRecord& datanode);

  // Destroys the record, with all of its copies and tombstones.
  void EraseDatanode(DatanodeRecord& datanode);

  // Tombstones alone are not worth a commit. If a crash loses them, a block is kept as an orphan,
  // is counted as a copy again, or is freed twice.
  bool needs_commit() const { return !changed_blocks_.empty() || !changed_datanodes_.empty(); }
  ClusterRecords TakeChanges();
  void OnChangesStored() { blocks_being_stored_.clear(); }

  // Whether the store has the block's present list of copies.
  bool IsStored(BlockId id) const {
    return !changed_blocks_.contains(id) && !blocks_being_stored_.contains(id);
  }

 private:
  BlockInfo& Insert(BlockId id, const BlockRecord& record);
  void NoteChanged(BlockId id);
  void NoteChanged(Replica replica, std::optional<Tombstone> tombstone);
  void QueueDeletion(DatanodeRecord& datanode, BlockId id, Tombstone tombstone);

  DatanodeRecords& datanodes_;
  const History& history_;
  const bool has_store_;
  Blocks blocks_;

  absl::btree_set<DatanodeId> changed_datanodes_;
  absl::btree_set<BlockId> changed_blocks_;
  absl::btree_set<BlockId> blocks_being_stored_;
  absl::btree_map<Replica, std::optional<Tombstone>> changed_tombstones_;
};

}  // namespace namenode
