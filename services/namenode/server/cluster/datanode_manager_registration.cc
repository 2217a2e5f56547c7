// Registration, block reports and heartbeats.

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/common/messages.h"
#include "services/namenode/server/cluster/datanode_manager.h"

namespace namenode {
namespace {

// A memory datanode that has been disconnected for this long has almost surely exited.
constexpr std::chrono::hours kMemoryDatanodeExpiry(1);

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

absl::Status CheckReport(const ReportBlocksRequest& report) {
  if (report.block_ids_size() > kMaxBlocksListed) {
    return absl::InvalidArgumentError(absl::StrCat("a report has ", report.block_ids_size(),
                                                   " blocks, and the limit is ", kMaxBlocksListed));
  }
  if (report.bytes().empty() || report.bytes_size() == report.block_ids_size()) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "a report has ", report.bytes_size(), " sizes for ", report.block_ids_size(), " blocks"));
}

}  // namespace

absl::Status DatanodeManager::Register(ClientId connection, const RegisterRequest& request,
                                       NamespaceId ours) {
  const Datanode& datanode = request.datanode();
  if (absl::Status valid = CheckDatanode(datanode); !valid.ok()) return valid;
  const NamespaceId theirs{request.namespace_id()};
  const bool is_foreign = theirs != NamespaceId::kNone && theirs != ours;
  if (is_foreign && !request.has_position()) return WrongNamespaceError(theirs, ours);
  const DatanodeId id{datanode.id()};
  const MutexLock lock(mutex_);
  if (Record* const known = Find(id)) {
    if (known->is_connected() && known->registration.connection != connection &&
        !known->HasTimedOut(options_.clock())) {
      return absl::AlreadyExistsError(
          absl::StrCat(DisplayName(known->info), " has the same id; is its directory a copy?"));
    }
    Detach(*known);
  }
  if (Record* before = RecordOf(connection)) Detach(*before);

  Record& record = records_[id];
  const bool is_retiring = record.info.retiring();
  record.info = datanode;
  record.info.set_retiring(is_retiring);
  record.has_joined |= !is_foreign;
  record.has_registered = true;
  record.last_contact = options_.clock();
  blocks_.NoteChanged(record);

  Registration& registration = record.registration;
  registration.connection = connection;
  registration.needs_position = request.position().run() == 0;
  registration.repairs_blocks = request.repairs_blocks();
  for (const BlockId block : record.inventory.held()) {
    // A block that a lease holds may not have been written yet.
    if (!history_.IssuedByThisRun(block) || blocks_.Find(block) != nullptr)
      registration.unreported.insert(registration.unreported.end(), block);
  }
  if (!is_foreign) {
    for (const auto& [block, tombstone] : record.inventory.of_earlier_runs().blocks)
      registration.unreported.insert(block);
  }
  registered_[connection] = id;
  has_had_disk_ |= datanode.storage_class() == STORAGE_CLASS_DISK;
  if (is_foreign) MarkDiverged(record, DIVERGENCE_NAMESPACE);
  if (!history_.Contains(FromMessage(request.position()))) MarkDiverged(record, DIVERGENCE_HISTORY);
  ForgetEndedMemoryDatanodes();
  return absl::OkStatus();
}

void DatanodeManager::Disconnect(ClientId connection) {
  const MutexLock lock(mutex_);
  if (Record* record = RecordOf(connection)) Detach(*record);
}

void DatanodeManager::Detach(Record& record) {
  registered_.erase(std::exchange(record.registration, {}).connection);
  replicator_.AssessAll();
  if (!record.is_listed() && !record.info.retiring() && record.inventory.blocks() == 0)
    blocks_.EraseDatanode(record);
}

// Each start of a memory datanode has a new id, so the tombstones of exited datanodes would pile
// up. If such a datanode does come back, its blocks are orphans.
void DatanodeManager::ForgetEndedMemoryDatanodes() {
  for (auto next = records_.begin(); next != records_.end();) {
    Record& record = next++->second;
    if (!record.is_listed() && record.info.storage_class() == STORAGE_CLASS_MEMORY &&
        options_.clock() - record.last_contact >= kMemoryDatanodeExpiry) {
      blocks_.EraseDatanode(record);
    }
  }
}

DatanodeRecord* DatanodeManager::RecordOf(ClientId connection) {
  const auto found = registered_.find(connection);
  return found != registered_.end() ? &records_.at(found->second) : nullptr;
}

void DatanodeManager::MarkDiverged(Record& record, Divergence divergence) {
  if (record.has_diverged()) return;
  record.registration.divergence = divergence;
  options_.log(
      darpc::LogLevel::kWarning,
      absl::StrCat(DisplayName(record.info),
                   divergence == DIVERGENCE_NAMESPACE
                       ? " has blocks of another namespace"
                       : " has seen changes that this store lacks (either this store is an older "
                         "copy, or the datanode has worked for another copy meanwhile)",
                   ", so it keeps all of its blocks and takes no more; start the NameNode on the "
                   "right store, or run darpc-fs discard"));
}

absl::Status DatanodeManager::HandleBlockReport(ClientId connection,
                                                const ReportBlocksRequest& report,
                                                ReportBlocksReply& reply) {
  if (absl::Status valid = CheckReport(report); !valid.ok()) return valid;
  const MutexLock lock(mutex_);
  Record* const record = RecordOf(connection);
  if (record == nullptr) return NotRegistered();
  record->last_contact = options_.clock();
  for (int i = 0; i < report.block_ids_size(); ++i) {
    const BlockId id{report.block_ids(i)};
    if (record->is_foreign() || record->inventory.StateOf(id) == BLOCK_STATE_UNKNOWN) {
      OnUnknownBlock(*record, id, report.bytes().empty() ? 0 : report.bytes(i), reply);
    } else if (record->registration.unreported.erase(id) > 0) {
      // What was known about the copy is from before the datanode was away.
      BlockInfo* const block = blocks_.Find(id);
      if (Copy* const copy = block != nullptr ? block->CopyOn(*record) : nullptr)
        copy->state = std::clamp(copy->state, Copy::State::kSuspect, Copy::State::kGood);
    }
  }
  return absl::OkStatus();
}

// `bytes` is zero if the datanode reports no sizes.
void DatanodeManager::OnUnknownBlock(Record& record, BlockId id, uint32_t bytes,
                                     ReportBlocksReply& reply) {
  Orphans& orphans = record.registration.orphans;
  if (orphans.discarded().contains(id)) return;

  // A crash or a restore has lost the record of this copy, or its datanode had been forgotten.
  BlockInfo* const block = record.is_foreign() ? nullptr : blocks_.Find(id);
  if (block != nullptr && bytes == StoredBytes(block->length)) {
    if (block->is_removed) return;
    blocks_.AddCopy(id, *block, record, Copy::State::kSuspect);
    return replicator_.Assess(id, *block);
  }
  if (!record.has_diverged() && history_.IssuedByThisRun(id)) {
    // The rest of the first report may yet show a divergence. A later report finds the block again.
    if (record.registration.has_sent_heartbeat) reply.add_garbage(Raw(id));
    return;
  }
  if (!record.has_diverged() && history_.IssuedByCompleteRun(id)) {
    return blocks_.AddTombstone(record, id, {LengthOfStored(bytes), FREE_CAUSE_UNCOMMITTED});
  }
  if (!history_.MayHaveIssued(id)) MarkDiverged(record, DIVERGENCE_HISTORY);
  orphans.Add(id, Footprint(bytes));
}

void DatanodeManager::OnFirstHeartbeat(Record& record) {
  record.registration.has_sent_heartbeat = true;
  for (const BlockId missing : std::exchange(record.registration.unreported, {})) {
    // A store can be older than the deletion of a block, whose tombstone must then not count.
    if (!record.is_foreign() && record.inventory.of_earlier_runs().blocks.contains(missing)) {
      blocks_.EraseTombstone(record, missing);
    } else {
      Distrust(record, missing, Copy::State::kBad);
    }
  }
  replicator_.AssessAll();
}

absl::StatusOr<darpc::Future<>> DatanodeManager::HandleHeartbeat(
    ClientId connection, const HeartbeatRequest& heartbeat) {
  const MutexLock lock(mutex_);
  Record* const record = RecordOf(connection);
  if (record == nullptr) return NotRegistered();
  record->last_contact = options_.clock();
  Registration& registration = record->registration;
  for (int i = 0; i < std::min(heartbeat.freed_size(), kMaxBlocksListed); ++i) {
    blocks_.EraseTombstone(*record, BlockId{heartbeat.freed(i)});
    registration.orphans.OnFreed(BlockId{heartbeat.freed(i)});
  }
  for (int i = 0; i < std::min(heartbeat.bad_size(), kMaxBlocksListed); ++i) {
    Distrust(*record, BlockId{heartbeat.bad(i)}, Copy::State::kBad);
  }
  const bool is_first = !registration.has_sent_heartbeat;
  if (is_first) OnFirstHeartbeat(*record);
  registration.wake = {};
  // The first heartbeat is answered at once, since the reply says whether the datanode is in
  // service.
  if (is_first || registration.has_commit_to_hear || record->has_blocks_to_free() ||
      !registration.unsent_repairs.empty()) {
    registration.wake.Set(absl::OkStatus());
  }
  return registration.wake.TakeFuture();
}

void DatanodeManager::WakeHeartbeat(ClientId connection) {
  const MutexLock lock(mutex_);
  if (Record* record = RecordOf(connection)) record->registration.wake.Set(absl::OkStatus());
}

void DatanodeManager::AnnounceCommit() {
  const MutexLock lock(mutex_);
  has_changed_tree_ = true;
  for (const DatanodeId id : committing_) {
    const auto found = records_.find(id);
    if (found == records_.end() || found->second.has_orphans()) continue;
    Registration& registration = found->second.registration;
    if (!std::exchange(registration.has_commit_to_hear, true))
      registration.wake.Set(absl::OkStatus());
  }
  committing_.clear();
}

// A position of this run makes the datanode diverge from every other copy of the store. A run that
// has changed nothing withholds it, so that merely starting on a copy has no consequence.
bool DatanodeManager::ShouldSendPosition(const Record& record) const {
  if (record.registration.needs_position) return true;
  return !record.has_orphans() && (has_changed_tree_ || record.has_blocks_to_free());
}

absl::Status DatanodeManager::FillHeartbeatReply(ClientId connection, HeartbeatReply& reply) {
  const MutexLock lock(mutex_);
  Record* const record = RecordOf(connection);
  // If the datanode has registered again since this heartbeat, its report may be incomplete.
  if (record == nullptr || !record->registration.has_sent_heartbeat) return NotRegistered();
  record->registration.has_commit_to_hear = false;
  const auto add = [&reply](BlockId block, FreeCause cause) {
    if (reply.to_free_size() == kMaxBlocksListed) return false;
    reply.add_to_free(Raw(block));
    reply.add_causes(cause);
    return true;
  };
  reply.set_divergence(record->registration.divergence);
  *reply.mutable_discardable() = Discardable(*record);
  for (const auto& [block, footprint] : record->registration.orphans.discarded()) {
    if (!add(block, FREE_CAUSE_DISCARDED)) break;
  }
  std::vector<Repair> repairs = std::exchange(record->registration.unsent_repairs, {});
  if (record->has_diverged()) return absl::OkStatus();
  for (Repair& repair : repairs) {
    if (record->registration.repairs.contains(BlockId{repair.block().id()}))
      *reply.add_repairs() = std::move(repair);
  }

  if (ShouldSendPosition(*record)) *reply.mutable_position() = ToMessage(history_.position());
  const auto add_all = [&add](const BlockInventory::Tombstones& tombstones) {
    for (const auto& [block, tombstone] : tombstones.blocks) {
      if (!add(block, tombstone.cause)) break;
    }
  };
  if (!record->has_orphans()) add_all(record->inventory.of_earlier_runs());
  add_all(record->inventory.of_this_run());
  return absl::OkStatus();
}

absl::Status DatanodeManager::HandleRepairResult(ClientId connection, const RepairResult& result) {
  const MutexLock lock(mutex_);
  Record* const record = RecordOf(connection);
  if (record == nullptr) return NotRegistered();
  replicator_.OnResult(*record, result, options_.clock());
  return absl::OkStatus();
}

}  // namespace namenode
