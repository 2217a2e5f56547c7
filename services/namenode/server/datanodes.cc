// Where blocks go, and the account that is kept of them.

#include "services/namenode/server/datanodes.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace namenode {
namespace {

// Datanodes come back within this time of a restart.
constexpr std::chrono::seconds kTimeToGather(3);

const char* NameOf(StorageClass storage_class) {
  if (storage_class == STORAGE_CLASS_MEMORY) return "memory datanode";
  return storage_class == STORAGE_CLASS_DISK ? "disk datanode" : "datanode";
}

bool IsWanted(const Datanode& datanode, const Wish& wish) {
  return (wish.storage_class == STORAGE_CLASS_ANY ||
          wish.storage_class == datanode.storage_class()) &&
         std::ranges::find(wish.avoid, datanode.id()) == wish.avoid.end();
}

}  // namespace

// Starting.

Datanodes::Record& Datanodes::RestoredRecord(DatanodeId id) {
  Record& record = records_[id];
  record.info.set_id(Raw(id));
  return record;
}

void Datanodes::RestoreBlock(Replica replica, uint32_t length) {
  const std::lock_guard lock(mutex_);
  RestoredRecord(replica.datanode).account.Hold(replica.block, length);
}

void Datanodes::RestoreTombstone(Replica replica, Tombstone tombstone) {
  const std::lock_guard lock(mutex_);
  RestoredRecord(replica.datanode).account.AddTombstone(replica.block, tombstone);
}

bool Datanodes::RestoreDatanode(const Datanode& datanode) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(DatanodeId{datanode.id()});
  if (found != records_.end()) found->second.info = datanode;
  return found != records_.end();
}

void Datanodes::Start(TombstoneQueue* queue, bool has_had_disk) {
  const std::lock_guard lock(mutex_);
  queue_ = queue;
  has_had_disk_ = has_had_disk;
  started_ = clock_();
  for (auto& [id, record] : records_) record.last_heard = started_;
}

// Placing and freeing.

// Without a disk datanode, ever, any datanode is a memory datanode.
StorageClass Datanodes::Resolve(StorageClass storage_class) const {
  return storage_class == STORAGE_CLASS_ANY && has_had_disk_ ? STORAGE_CLASS_DISK : storage_class;
}

bool Datanodes::Suits(const Record& record, const Wish& wish) const {
  return IsWanted(record.info, wish) && IsLive(record);
}

// The text has no sizes, so that it is the same for every file and a program can print it once.
absl::Status Datanodes::NoRoom(const Wish& wish) const {
  bool any_live = false;
  bool may_change = clock_() - started_ < kTimeToGather;
  std::string cure = "start a datanode-rpc";
  for (const auto& [id, record] : records_) {
    if (!IsWanted(record.info, wish) || !record.is_listed()) continue;
    if (IsLive(record)) {
      any_live = true;
      may_change |= record.has_blocks_to_free();
    } else {
      cure = absl::StrCat("the one at ", record.info.address(),
                          record.has_diverged() ? " has diverged from this NameNode" : " is down",
                          "; see darpc-fs df");
    }
  }
  const std::string kind =
      absl::StrCat(wish.avoid.empty() ? "" : "other ", NameOf(wish.storage_class));
  return {may_change ? absl::StatusCode::kUnavailable : absl::StatusCode::kResourceExhausted,
          any_live ? absl::StrCat("there is no room for it on any ", kind,
                                  "; see darpc-fs df, and remove files or add a datanode")
                   : absl::StrCat("no ", kind, " is in service: ", cure)};
}

absl::Status Datanodes::CheckRoom(StorageClass storage_class, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const Wish wish = {Resolve(storage_class)};
  uint64_t left = bytes;
  for (const auto& [id, record] : records_) {
    if (Suits(record, wish)) left -= std::min(left, record.room());
  }
  return left == 0 ? absl::OkStatus() : NoRoom(wish);
}

absl::StatusOr<Placement> Datanodes::Place(uint32_t length, Wish wish) {
  const uint64_t footprint = Footprint(StoredBytes(length));
  const auto rank = [&](const Record& record) {
    return std::pair(record.info.host() != wish.host, record.last_turn);
  };
  const std::lock_guard lock(mutex_);
  wish.storage_class = Resolve(wish.storage_class);
  Record* best = nullptr;
  for (auto& [id, record] : records_) {
    if (record.room() < footprint || !Suits(record, wish)) continue;
    if (best == nullptr || rank(record) < rank(*best)) best = &record;
  }
  if (best == nullptr) return NoRoom(wish);
  const BlockId block = history_.NextBlockId();
  best->last_turn = ++turns_;
  best->account.Hold(block, length);
  return Placement{{best->id(), block}, best->info.storage_class()};
}

void Datanodes::FreeRemoved(Replica replica, uint32_t length) {
  const std::lock_guard lock(mutex_);
  Free(replica, {length, FREE_CAUSE_REMOVED});
}

void Datanodes::FreeUncommitted(Replica replica, uint32_t length) {
  const Tombstone tombstone = {length, FREE_CAUSE_UNCOMMITTED};
  const std::lock_guard lock(mutex_);
  if (queue_ != nullptr) queue_->Add(replica, tombstone);
  Free(replica, tombstone);
}

void Datanodes::Free(Replica replica, Tombstone tombstone) {
  Record& record = records_.at(replica.datanode);
  record.account.Release(replica.block, tombstone.length);
  record.account.AddTombstone(replica.block, tombstone);
  if (record.has_blocks_to_free()) record.registration.wake.Set(absl::OkStatus());
}

// Telling.

bool Datanodes::MayHaveLostItsBlocks(DatanodeId datanode) {
  const std::lock_guard lock(mutex_);
  const Record& record = records_.at(datanode);
  return record.info.storage_class() == STORAGE_CLASS_MEMORY && !record.is_connected();
}

StorageClass Datanodes::ClassOf(DatanodeId datanode) {
  const std::lock_guard lock(mutex_);
  return records_.at(datanode).info.storage_class();
}

BlockState Datanodes::StateOf(Replica replica) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(replica.datanode);
  if (found == records_.end()) return BLOCK_STATE_UNKNOWN;
  return found->second.account.StateOf(replica.block);
}

bool Datanodes::Describe(DatanodeId id, Datanode& datanode) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(id);
  if (found != records_.end()) Describe(found->second, datanode);
  return found != records_.end();
}

void Datanodes::DescribeAll(Usage& usage) {
  const std::lock_guard lock(mutex_);
  usage.set_run(Raw(history_.position().run));
  for (const auto& [id, record] : records_) {
    if (record.is_listed()) Describe(record, *usage.add_datanodes());
  }
}

void Datanodes::Describe(const Record& record, Datanode& datanode) const {
  datanode = record.info;
  datanode.set_live(IsLive(record));
  datanode.set_used(record.used());
  datanode.set_blocks(record.account.blocks() + record.registration.orphans.blocks());
  datanode.set_discarding(record.registration.orphans.discarded().size());
  datanode.clear_divergence();
  datanode.clear_discardable();
  if (!record.registration.has_beaten) return;
  datanode.set_divergence(record.registration.divergence);
  if (const Amount amount = record.Discardable(); amount.blocks() > 0) {
    *datanode.mutable_discardable() = amount;
  }
}

}  // namespace namenode
