#include "services/namenode/server/datanodes.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"

namespace namenode {
namespace {

constexpr std::chrono::seconds kLongestSilence(10);

// Datanodes come back within this time of a restart.
constexpr std::chrono::seconds kTimeToGather(3);

absl::Status NotRegistered() {
  return absl::FailedPreconditionError("no datanode has registered on this connection");
}

absl::Status CheckDatanode(const Datanode& datanode) {
  const bool has_class = datanode.storage_class() == STORAGE_CLASS_MEMORY ||
                         datanode.storage_class() == STORAGE_CLASS_DISK;
  if (datanode.id() != 0 && has_class && !datanode.address().empty() &&
      std::max(datanode.address().size(), datanode.host().size()) <= kMaxHostBytes) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "a datanode needs an id, a storage class and an address; that and its host may have ",
      kMaxHostBytes, " bytes"));
}

const char* NameOf(StorageClass storage_class) {
  if (storage_class == STORAGE_CLASS_MEMORY) return "memory datanode";
  return storage_class == STORAGE_CLASS_DISK ? "disk datanode" : "datanode";
}

}  // namespace

void Datanodes::RestoreBlock(DatanodeId datanode, BlockId block, uint32_t length) {
  const std::lock_guard lock(mutex_);
  Record& record = records_[datanode];
  record.info.set_id(Raw(datanode));
  record.held.insert(block);
  record.used += Footprint(StoredBytes(length));
}

bool Datanodes::RestoreDatanode(const Datanode& datanode) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(DatanodeId{datanode.id()});
  if (found != records_.end()) found->second.info = datanode;
  return found != records_.end();
}

// Datanodes' calls.

absl::Status Datanodes::Register(ClientId connection, const Datanode& datanode) {
  if (absl::Status sound = CheckDatanode(datanode); !sound.ok()) return sound;
  const DatanodeId id{datanode.id()};
  const std::lock_guard lock(mutex_);
  if (const auto found = records_.find(id); found != records_.end()) {
    Record& known = found->second;
    if (known.connection != ClientId::kNone && known.connection != connection &&
        clock_() - known.last_heard < kLongestSilence) {
      return absl::AlreadyExistsError(absl::StrCat("the datanode at ", known.info.address(),
                                                   " has the same id; is its directory a copy?"));
    }
    Detach(known);
  }
  if (Record* before = RecordOf(connection)) Detach(*before);
  Record& record = records_[id];
  record.info = datanode;
  record.connection = connection;
  record.last_heard = clock_();
  registered_[connection] = id;
  return absl::OkStatus();
}

void Datanodes::Disconnect(ClientId connection) {
  const std::lock_guard lock(mutex_);
  if (Record* record = RecordOf(connection)) Detach(*record);
}

// What it has yet to free will be found by its report when it comes back.
void Datanodes::Detach(Record& record) {
  registered_.erase(std::exchange(record.connection, ClientId::kNone));
  record.has_beaten = false;
  record.freeing.clear();
  record.used -= std::exchange(record.being_freed, 0);
  if (record.held.empty()) records_.erase(DatanodeId{record.info.id()});
}

Datanodes::Record* Datanodes::RecordOf(ClientId connection) {
  const auto found = registered_.find(connection);
  return found != registered_.end() ? &records_.at(found->second) : nullptr;
}

absl::Status Datanodes::FindGarbage(ClientId connection, const ReportBlocksRequest& report,
                                    ReportBlocksReply& reply) {
  if (report.block_ids_size() > kMaxBlocksListed) {
    return absl::InvalidArgumentError(absl::StrCat("a report has ", report.block_ids_size(),
                                                   " blocks, and the limit is ", kMaxBlocksListed));
  }
  const std::lock_guard lock(mutex_);
  Record* const record = RecordOf(connection);
  if (record == nullptr) return NotRegistered();
  record->last_heard = clock_();
  for (const uint64_t block : report.block_ids()) {
    if (!record->held.contains(BlockId{block})) reply.add_garbage(block);
  }
  return absl::OkStatus();
}

absl::StatusOr<darpc::Future<>> Datanodes::Hear(ClientId connection,
                                                const HeartbeatRequest& heartbeat) {
  const std::lock_guard lock(mutex_);
  Record* const record = RecordOf(connection);
  if (record == nullptr) return NotRegistered();
  record->last_heard = clock_();
  for (int i = 0; i < std::min(heartbeat.freed_size(), kMaxBlocksListed); ++i) {
    if (const auto freed = record->freeing.extract(BlockId{heartbeat.freed(i)})) {
      record->used -= freed.mapped();
      record->being_freed -= freed.mapped();
    }
  }
  record->wake = {};
  // The answer to the first tells a datanode that it is in service.
  if (!std::exchange(record->has_beaten, true) || !record->freeing.empty()) {
    record->wake.Set(absl::OkStatus());
  }
  return record->wake.TakeFuture();
}

void Datanodes::Wake(ClientId connection) {
  const std::lock_guard lock(mutex_);
  if (Record* record = RecordOf(connection)) record->wake.Set(absl::OkStatus());
}

void Datanodes::ListToFree(ClientId connection, HeartbeatReply& reply) {
  const std::lock_guard lock(mutex_);
  const Record* const record = RecordOf(connection);
  if (record == nullptr) return;
  for (const auto& [block, footprint] : record->freeing) {
    if (reply.to_free_size() == kMaxBlocksListed) return;
    reply.add_to_free(Raw(block));
  }
}

// Placing and freeing.

bool Datanodes::IsLive(const Record& record) const {
  return record.has_beaten && clock_() - record.last_heard < kLongestSilence;
}

bool Datanodes::Suits(const Record& record, const Wish& wish) const {
  return (wish.storage_class == STORAGE_CLASS_ANY ||
          wish.storage_class == record.info.storage_class()) &&
         std::ranges::find(wish.avoid, record.info.id()) == wish.avoid.end() && IsLive(record);
}

absl::Status Datanodes::NoRoom(const Wish& wish, uint64_t bytes) const {
  int live = 0;
  uint64_t room = 0;
  bool may_change = clock_() - started_ < kTimeToGather;
  for (const auto& [id, record] : records_) {
    if (!Suits(record, wish)) continue;
    ++live;
    room += record.room();
    may_change |= record.being_freed > 0;
  }
  const char* const kind = NameOf(wish.storage_class);
  return {may_change ? absl::StatusCode::kUnavailable : absl::StatusCode::kResourceExhausted,
          live == 0 ? absl::StrCat(wish.avoid.empty() ? "no " : "no other ", kind,
                                   " is in service; start a datanode-rpc")
                    : absl::StrCat("there is no room for ", bytes, " bytes: ", live, " ", kind,
                                   live == 1 ? " has " : "s have ", room, " free")};
}

absl::Status Datanodes::CheckRoom(StorageClass storage_class, uint64_t bytes) {
  const Wish wish = {storage_class};
  const std::lock_guard lock(mutex_);
  uint64_t left = bytes;
  for (const auto& [id, record] : records_) {
    if (Suits(record, wish)) left -= std::min(left, record.room());
  }
  return left == 0 ? absl::OkStatus() : NoRoom(wish, bytes);
}

absl::StatusOr<DatanodeId> Datanodes::Place(BlockId block, uint32_t length, const Wish& wish) {
  const uint64_t footprint = Footprint(StoredBytes(length));
  const auto rank = [&](const Record& record) {
    return std::pair(record.info.host() != wish.host, record.last_turn);
  };
  const std::lock_guard lock(mutex_);
  Record* best = nullptr;
  for (auto& [id, record] : records_) {
    if (record.room() < footprint || !Suits(record, wish)) continue;
    if (best == nullptr || rank(record) < rank(*best)) best = &record;
  }
  if (best == nullptr) return NoRoom(wish, footprint);
  best->last_turn = ++turns_;
  best->held.insert(block);
  best->used += footprint;
  return DatanodeId{best->info.id()};
}

void Datanodes::Free(DatanodeId datanode, BlockId block, uint32_t length) {
  const uint64_t footprint = Footprint(StoredBytes(length));
  const std::lock_guard lock(mutex_);
  Record& record = records_.at(datanode);
  record.held.erase(block);
  record.freeing.emplace(block, footprint);
  record.being_freed += footprint;
  if (record.connection == ClientId::kNone) return Detach(record);
  record.wake.Set(absl::OkStatus());
}

// Telling.

bool Datanodes::MayHaveLostItsBlocks(DatanodeId datanode) {
  const std::lock_guard lock(mutex_);
  const Record& record = records_.at(datanode);
  return record.info.storage_class() == STORAGE_CLASS_MEMORY &&
         record.connection == ClientId::kNone;
}

BlockState Datanodes::StateOf(DatanodeId datanode, BlockId block) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(datanode);
  if (found == records_.end()) return BLOCK_STATE_UNKNOWN;
  if (found->second.held.contains(block)) return BLOCK_STATE_HELD;
  return found->second.freeing.contains(block) ? BLOCK_STATE_FREEING : BLOCK_STATE_UNKNOWN;
}

bool Datanodes::Describe(DatanodeId id, Datanode& datanode) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(id);
  if (found != records_.end()) Describe(found->second, datanode);
  return found != records_.end();
}

void Datanodes::DescribeAll(Usage& usage) {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, record] : records_) Describe(record, *usage.add_datanodes());
}

void Datanodes::Describe(const Record& record, Datanode& datanode) const {
  datanode = record.info;
  datanode.set_live(IsLive(record));
  datanode.set_used(record.used);
  datanode.set_blocks(record.held.size() + record.freeing.size());
}

}  // namespace namenode
