#include "services/namenode/server/cluster/block_map.h"

#include <algorithm>
#include <utility>

namespace namenode {

const Copy* BlockInfo::CopyOn(const DatanodeRecord& datanode) const {
  const auto* const found = std::ranges::find(copies, &datanode, &Copy::datanode);
  return found != copies.end() ? found : nullptr;
}

Copy* BlockInfo::CopyOn(const DatanodeRecord& datanode) {
  return const_cast<Copy*>(std::as_const(*this).CopyOn(datanode));
}

void BlockMap::Restore(const ClusterRecords& stored) {
  for (const auto& [id, datanode] : stored.datanodes) {
    datanodes_[id].info = *datanode;
    datanodes_[id].has_joined = true;
  }
  for (const auto& [id, record] : stored.blocks) {
    for (const Copy& copy : Insert(id, *record).copies)
      copy.datanode->inventory.Hold(id, record->length);
  }
  for (const auto& [replica, tombstone] : stored.tombstones) {
    const auto found = datanodes_.find(replica.datanode);
    if (found != datanodes_.end() && !found->second.inventory.held().contains(replica.block)) {
      QueueDeletion(found->second, replica.block, *tombstone);
    } else {
      NoteChanged(replica, std::nullopt);
    }
  }
}

BlockInfo* BlockMap::Find(BlockId id) {
  const auto found = blocks_.find(id);
  return found != blocks_.end() ? &found->second : nullptr;
}

BlockInfo& BlockMap::Insert(BlockId id, const BlockRecord& record) {
  BlockInfo block = {.file = record.file,
                     .offset = record.offset,
                     .checksum = record.checksum,
                     .copies = {},
                     .length = record.length,
                     .replicas = record.file->replicas};
  for (const DatanodeId datanode : record.datanodes) {
    const auto found = datanodes_.find(datanode);
    if (found != datanodes_.end()) block.copies.push_back({&found->second, Copy::State::kGood});
  }
  return blocks_.emplace_hint(blocks_.end(), id, std::move(block))->second;
}

BlockInfo& BlockMap::Add(BlockId id, const BlockRecord& record) {
  NoteChanged(id);
  return Insert(id, record);
}

void BlockMap::BeginRemoval(BlockId id, BlockInfo& block) {
  block.is_removed = true;
  NoteChanged(id);
  for (const Copy& copy : block.copies) {
    NoteChanged({copy.datanode->id(), id}, Tombstone{block.length, FREE_CAUSE_REMOVED});
  }
}

void BlockMap::FinishRemoval(BlockId id) {
  const BlockInfo block = std::move(blocks_.extract(id).mapped());
  for (const Copy& copy : block.copies) {
    copy.datanode->registration.repairs.erase(id);
    copy.datanode->inventory.Release(id, block.length);
    QueueDeletion(*copy.datanode, id, {block.length, FREE_CAUSE_REMOVED});
  }
}

void BlockMap::AddCopy(BlockId id, BlockInfo& block, DatanodeRecord& datanode, Copy::State state) {
  block.copies.push_back({&datanode, state});
  datanode.inventory.Hold(id, block.length);
  NoteChanged(id);
}

void BlockMap::DeleteCopy(BlockId id, BlockInfo& block, DatanodeRecord& datanode) {
  block.copies.erase(block.CopyOn(datanode));
  datanode.inventory.Release(id, block.length);
  AddTombstone(datanode, id, {block.length, FREE_CAUSE_SURPLUS});
  NoteChanged(id);
}

void BlockMap::AddTombstone(DatanodeRecord& datanode, BlockId id, Tombstone tombstone) {
  NoteChanged({datanode.id(), id}, tombstone);
  QueueDeletion(datanode, id, tombstone);
}

void BlockMap::QueueDeletion(DatanodeRecord& datanode, BlockId id, Tombstone tombstone) {
  datanode.inventory.AddTombstone(id, tombstone, history_.IssuedByThisRun(id));
  if (datanode.has_blocks_to_free()) datanode.registration.wake.Set(absl::OkStatus());
}

void BlockMap::EraseTombstone(DatanodeRecord& datanode, BlockId id) {
  if (datanode.inventory.EraseTombstone(id)) NoteChanged({datanode.id(), id}, std::nullopt);
}

// The stored blocks may go on naming the datanode, since an id without a record counts for nothing.
void BlockMap::EraseDatanode(DatanodeRecord& datanode) {
  const BlockInventory& inventory = datanode.inventory;
  for (const BlockId id : inventory.held()) {
    if (BlockInfo* const block = Find(id); block != nullptr && block->CopyOn(datanode) != nullptr)
      block->copies.erase(block->CopyOn(datanode));
  }
  for (const auto* tombstones : {&inventory.of_this_run(), &inventory.of_earlier_runs()}) {
    for (const auto& [id, tombstone] : tombstones->blocks)
      NoteChanged({datanode.id(), id}, std::nullopt);
  }
  NoteChanged(datanode);
  datanodes_.erase(datanode.id());
}

void BlockMap::NoteChanged(const DatanodeRecord& datanode) {
  if (has_store_ && datanode.has_joined) changed_datanodes_.insert(datanode.id());
}

void BlockMap::NoteChanged(BlockId id) {
  if (has_store_) changed_blocks_.insert(id);
}

void BlockMap::NoteChanged(Replica replica, std::optional<Tombstone> tombstone) {
  if (has_store_) changed_tombstones_[replica] = tombstone;
}

ClusterRecords BlockMap::TakeChanges() {
  ClusterRecords changes;
  for (const DatanodeId id : std::exchange(changed_datanodes_, {})) {
    const auto found = datanodes_.find(id);
    changes.datanodes.emplace_back(
        id, found != datanodes_.end() ? std::optional(found->second.info) : std::nullopt);
  }
  blocks_being_stored_ = std::exchange(changed_blocks_, {});
  for (const BlockId id : blocks_being_stored_) {
    std::optional<BlockRecord>& record = changes.blocks.emplace_back(id, std::nullopt).second;
    const BlockInfo* const block = Find(id);
    if (block == nullptr || block->is_removed) continue;
    record = {block->file, block->offset, block->length, block->checksum};
    for (const Copy& copy : block->copies) record->datanodes.push_back(copy.datanode->id());
  }
  changes.tombstones.assign(changed_tombstones_.begin(), changed_tombstones_.end());
  changed_tombstones_.clear();
  return changes;
}

}  // namespace namenode
