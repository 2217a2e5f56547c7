// Start-up, block placement and queries.

#include "services/namenode/server/datanode_manager.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace namenode {
namespace {

// After a restart of the NameNode, datanodes reconnect within this time.
constexpr std::chrono::seconds kStartupGracePeriod(3);

const char* NameOf(StorageClass storage_class) {
  if (storage_class == STORAGE_CLASS_MEMORY) return "memory datanode";
  return storage_class == STORAGE_CLASS_DISK ? "disk datanode" : "datanode";
}

bool MeetsConstraints(const Datanode& datanode, const PlacementConstraints& constraints) {
  return (constraints.storage_class == STORAGE_CLASS_ANY ||
          constraints.storage_class == datanode.storage_class()) &&
         std::ranges::find(constraints.avoid, datanode.id()) == constraints.avoid.end();
}

}  // namespace

DatanodeManager::Record& DatanodeManager::RestoredRecord(DatanodeId id) {
  Record& record = records_[id];
  record.info.set_id(Raw(id));
  return record;
}

void DatanodeManager::RestoreBlock(Replica replica, uint32_t length) {
  const MutexLock lock(mutex_);
  RestoredRecord(replica.datanode).inventory.Hold(replica.block, length);
}

void DatanodeManager::RestoreTombstone(Replica replica, Tombstone tombstone) {
  const MutexLock lock(mutex_);
  RestoredRecord(replica.datanode)
      .inventory.AddTombstone(replica.block, tombstone, /*issued_by_this_run=*/false);
}

bool DatanodeManager::RestoreDatanode(const Datanode& datanode) {
  const MutexLock lock(mutex_);
  const auto found = records_.find(DatanodeId{datanode.id()});
  if (found != records_.end()) found->second.info = datanode;
  return found != records_.end();
}

void DatanodeManager::Start(TombstoneQueue* queue, bool has_had_disk) {
  const MutexLock lock(mutex_);
  queue_ = queue;
  has_had_disk_ = has_had_disk;
  started_ = clock_();
  for (auto& [id, record] : records_) record.last_contact = started_;
}

// If the cluster has never had a disk datanode, ANY can match only memory datanodes.
StorageClass DatanodeManager::ResolveClass(StorageClass storage_class) const {
  return storage_class == STORAGE_CLASS_ANY && has_had_disk_ ? STORAGE_CLASS_DISK : storage_class;
}

bool DatanodeManager::IsEligible(const Record& record,
                                 const PlacementConstraints& constraints) const {
  return MeetsConstraints(record.info, constraints) && IsLive(record);
}

// The text has no sizes, so that it is the same for every file and a program can print it once.
absl::Status DatanodeManager::NoRoomError(const PlacementConstraints& constraints) const {
  bool any_live = false;
  bool may_change = clock_() - started_ < kStartupGracePeriod;
  const char* cure_if_full = "remove files or add a datanode";
  std::string cure = "start a datanode-rpc";
  for (const auto& [id, record] : records_) {
    if (!MeetsConstraints(record.info, constraints) || !record.is_listed()) continue;
    if (IsLive(record)) {
      any_live = true;
      may_change |= record.has_blocks_to_free();
      if (record.has_orphans()) cure_if_full = "free the space that is held with darpc-fs discard";
    } else {
      cure = absl::StrCat("the one at ", record.info.address(),
                          record.has_diverged() ? " has diverged from this NameNode" : " is down",
                          "; see darpc-fs df");
    }
  }
  const std::string kind =
      absl::StrCat(constraints.avoid.empty() ? "" : "other ", NameOf(constraints.storage_class));
  return {may_change ? absl::StatusCode::kUnavailable : absl::StatusCode::kResourceExhausted,
          any_live ? absl::StrCat("there is no room for it on any ", kind,
                                  "; see darpc-fs df, and ", cure_if_full)
                   : absl::StrCat("no ", kind, " is in service: ", cure)};
}

absl::Status DatanodeManager::CheckRoom(StorageClass storage_class, uint64_t bytes) {
  const MutexLock lock(mutex_);
  const PlacementConstraints constraints = {ResolveClass(storage_class)};
  uint64_t left = bytes;
  for (const auto& [id, record] : records_) {
    if (IsEligible(record, constraints)) left -= std::min(left, record.room());
  }
  return left == 0 ? absl::OkStatus() : NoRoomError(constraints);
}

absl::StatusOr<Placement> DatanodeManager::Place(uint32_t length,
                                                 PlacementConstraints constraints) {
  const uint64_t footprint = Footprint(StoredBytes(length));
  const auto rank = [&](const Record& record) {
    return std::pair(record.info.host() != constraints.host, record.last_placement);
  };
  const MutexLock lock(mutex_);
  constraints.storage_class = ResolveClass(constraints.storage_class);
  Record* best = nullptr;
  for (auto& [id, record] : records_) {
    if (record.room() < footprint || !IsEligible(record, constraints)) continue;
    if (best == nullptr || rank(record) < rank(*best)) best = &record;
  }
  if (best == nullptr) return NoRoomError(constraints);
  const BlockId block = history_.NextBlockId();
  best->last_placement = ++placements_;
  best->inventory.Hold(block, length);
  return Placement{{best->id(), block}, best->info.storage_class()};
}

void DatanodeManager::FreeRemoved(Replica replica, uint32_t length) {
  const MutexLock lock(mutex_);
  Free(replica, {length, FREE_CAUSE_REMOVED});
}

void DatanodeManager::FreeUncommitted(Replica replica, uint32_t length) {
  const Tombstone tombstone = {length, FREE_CAUSE_UNCOMMITTED};
  const MutexLock lock(mutex_);
  if (queue_ != nullptr) queue_->Add(replica, tombstone);
  Free(replica, tombstone);
}

void DatanodeManager::Free(Replica replica, Tombstone tombstone) {
  Record& record = records_.at(replica.datanode);
  record.inventory.Release(replica.block, tombstone.length);
  record.inventory.AddTombstone(replica.block, tombstone, history_.IssuedByThisRun(replica.block));
  if (record.has_blocks_to_free()) record.registration.wake.Set(absl::OkStatus());
}

bool DatanodeManager::MayHaveLostItsBlocks(DatanodeId datanode) {
  const MutexLock lock(mutex_);
  const Record& record = records_.at(datanode);
  return record.info.storage_class() == STORAGE_CLASS_MEMORY && !record.is_connected();
}

StorageClass DatanodeManager::ClassOf(DatanodeId datanode) {
  const MutexLock lock(mutex_);
  return records_.at(datanode).info.storage_class();
}

BlockState DatanodeManager::StateOf(Replica replica) {
  const MutexLock lock(mutex_);
  const auto found = records_.find(replica.datanode);
  if (found == records_.end()) return BLOCK_STATE_UNKNOWN;
  return found->second.inventory.StateOf(replica.block);
}

bool DatanodeManager::Describe(DatanodeId id, Datanode& datanode) {
  const MutexLock lock(mutex_);
  const auto found = records_.find(id);
  if (found != records_.end()) Describe(found->second, datanode);
  return found != records_.end();
}

void DatanodeManager::DescribeAll(Usage& usage) {
  const MutexLock lock(mutex_);
  usage.set_run(Raw(history_.position().run));
  for (const auto& [id, record] : records_) {
    if (record.is_listed()) Describe(record, *usage.add_datanodes());
  }
}

void DatanodeManager::Describe(const Record& record, Datanode& datanode) const {
  datanode = record.info;
  datanode.set_live(IsLive(record));
  datanode.set_used(record.used());
  datanode.set_blocks(record.inventory.blocks() + record.registration.orphans.blocks());
  datanode.set_discarding(record.registration.orphans.discarded().size());
  datanode.clear_divergence();
  datanode.clear_discardable();
  if (!record.registration.has_sent_heartbeat) return;
  datanode.set_divergence(record.registration.divergence);
  if (const Amount amount = record.Discardable(); amount.blocks() > 0) {
    *datanode.mutable_discardable() = amount;
  }
}

}  // namespace namenode
