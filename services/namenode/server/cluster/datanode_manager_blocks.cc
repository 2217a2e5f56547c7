// The blocks of files: adding, removing and finding them.

#include <algorithm>
#include <set>
#include <tuple>

#include "absl/hash/hash.h"
#include "services/namenode/server/cluster/datanode_manager.h"
#include "services/namenode/server/tree/lookup.h"

namespace namenode {
namespace {

constexpr int kBlocksPerScanPage = 256;

using DatanodeSet = std::set<const DatanodeRecord*>;

// Returns the copies in the order in which `reader` should try them. Among equals the order differs
// from reader to reader, which spreads the load.
absl::InlinedVector<Copy, 3> InReadingOrder(BlockId id, const BlockInfo& block,
                                            const PeerInfo& reader, Instant now) {
  absl::InlinedVector<Copy, 3> copies = block.copies;
  std::ranges::sort(copies, {}, [&](const Copy& copy) {
    const DatanodeRecord& datanode = *copy.datanode;
    return std::tuple(copy.state == Copy::State::kBad, !datanode.IsUp(now),
                      copy.state == Copy::State::kSuspect, datanode.info.host() != reader.host,
                      absl::HashOf(id, datanode.id(), reader.id));
  });
  return copies;
}

void DescribeBlock(BlockId id, const BlockInfo& block, const PeerInfo& reader, Instant now,
                   Block& message, DatanodeSet& datanodes) {
  message.set_id(Raw(id));
  message.set_offset(block.offset);
  message.set_length(block.length);
  message.set_checksum(block.checksum);
  for (const Copy& copy : InReadingOrder(id, block, reader, now)) {
    const uint64_t datanode = Raw(copy.datanode->id());
    message.datanode_id() == 0 ? message.set_datanode_id(datanode)
                               : message.add_more_datanode_ids(datanode);
    if (copy.state == Copy::State::kBad) message.set_bad_copies(message.bad_copies() + 1);
    datanodes.insert(copy.datanode);
  }
}

}  // namespace

void DatanodeManager::AddBlock(const Placement& placement, const Node& file, uint64_t offset,
                               uint64_t checksum) {
  const MutexLock lock(mutex_);
  const BlockRecord record = {&file, offset, placement.length, checksum, placement.datanodes};
  replicator_.Assess(placement.block, blocks_.Add(placement.block, record));
  if (options_.has_store)
    committing_.insert(placement.datanodes.begin(), placement.datanodes.end());
}

void DatanodeManager::UpdateReplicas(const Node& file) {
  const MutexLock lock(mutex_);
  for (const Extent& extent : file.extents()) {
    BlockInfo& block = *blocks_.Find(extent.block);
    if (std::exchange(block.replicas, file.replicas) != file.replicas)
      replicator_.Assess(extent.block, block);
  }
}

void DatanodeManager::BeginRemoval(const Node& file) {
  const MutexLock lock(mutex_);
  for (const Extent& extent : file.extents()) {
    BlockInfo& block = *blocks_.Find(extent.block);
    blocks_.BeginRemoval(extent.block, block);
    replicator_.Assess(extent.block, block);
  }
}

void DatanodeManager::FinishRemoval(const Extents& extents) {
  const MutexLock lock(mutex_);
  for (const Extent& extent : extents) blocks_.FinishRemoval(extent.block);
}

bool DatanodeManager::HasBlockOnDisk(const Node& file) {
  const MutexLock lock(mutex_);
  for (const Extent& extent : file.extents()) {
    if (blocks_.Find(extent.block)->storage_class() == STORAGE_CLASS_DISK) return true;
  }
  return false;
}

void DatanodeManager::Locate(const Node& file, uint64_t offset, const PeerInfo& reader,
                             LocateReply& reply) {
  const MutexLock lock(mutex_);
  const Instant now = options_.clock();
  DatanodeSet datanodes;
  for (auto next = std::ranges::upper_bound(file.extents(), offset, {}, &Extent::end);
       next != file.extents().end() && reply.blocks_size() < kMaxBlocksLocated; ++next) {
    const BlockInfo& block = *blocks_.Find(next->block);
    DescribeBlock(next->block, block, reader, now, *reply.add_blocks(), datanodes);
  }
  for (const Record* record : datanodes) Describe(*record, *reply.add_datanodes());
}

void DatanodeManager::ScanBlocks(const Tree& tree, BlockId after, ScanBlocksReply& reply) {
  const MutexLock lock(mutex_);
  const Instant now = options_.clock();
  DatanodeSet datanodes;
  auto next = blocks_.blocks().upper_bound(after);
  for (int count = 0; count < kBlocksPerScanPage && next != blocks_.blocks().end(); ++count) {
    const auto& [id, block] = *next++;
    reply.set_last(Raw(id));

    // A block is known from just before its commit is durable, until just after its removal.
    if (block.is_removed || block.offset >= block.file->size() ||
        !IsWithin(*block.file, tree.root())) {
      continue;
    }
    ScanBlocksReply::FileBlock& entry = *reply.add_blocks();
    entry.set_path(PathOf(*block.file));
    entry.set_file_id(Raw(block.file->id));
    entry.set_copies_due(CopiesDue(block, replicator_.hosts(block.storage_class())));
    DescribeBlock(id, block, PeerInfo{}, now, *entry.mutable_block(), datanodes);
  }
  if (next == blocks_.blocks().end()) reply.clear_last();
  for (const Record* record : datanodes) Describe(*record, *reply.add_datanodes());
}

void DatanodeManager::FindBlock(Replica replica, const PeerInfo& reader, FindBlockReply& reply) {
  const MutexLock lock(mutex_);
  if (const Record* const record = Find(replica.datanode)) {
    reply.set_state(record->inventory.StateOf(replica.block));
    Describe(*record, *reply.mutable_datanode());
  }
  const BlockInfo* const block = blocks_.Find(replica.block);
  if (block == nullptr) return;
  reply.set_in_file(true);
  for (const Copy& copy : InReadingOrder(replica.block, *block, reader, options_.clock())) {
    Describe(*copy.datanode, *reply.add_copies());
  }
}

// The fault may lie with the reader or the network, so the datanode has the last word.
void DatanodeManager::ReportBadCopy(Replica replica) {
  const MutexLock lock(mutex_);
  if (Record* const record = Find(replica.datanode))
    Distrust(*record, replica.block, Copy::State::kSuspect);
}

void DatanodeManager::Distrust(Record& record, BlockId id, Copy::State state) {
  BlockInfo* const block = blocks_.Find(id);
  Copy* const copy = block != nullptr ? block->CopyOn(record) : nullptr;
  if (copy == nullptr || copy->state <= state || record.registration.repairs.contains(id)) return;
  copy->state = state;
  replicator_.Assess(id, *block);
}

bool DatanodeManager::NeedsCommit() {
  const MutexLock lock(mutex_);
  return blocks_.needs_commit();
}

ClusterRecords DatanodeManager::TakeChanges() {
  const MutexLock lock(mutex_);
  return blocks_.TakeChanges();
}

void DatanodeManager::OnChangesStored() {
  const MutexLock lock(mutex_);
  blocks_.OnChangesStored();
}

bool DatanodeManager::RunRepairRound() {
  const MutexLock lock(mutex_);
  return replicator_.RunRound(options_.clock());
}

}  // namespace namenode
