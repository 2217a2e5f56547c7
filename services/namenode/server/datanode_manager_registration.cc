// Registration, block reports, heartbeats and discards.

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/common/messages.h"
#include "services/namenode/server/datanode_manager.h"

namespace namenode {
namespace {

constexpr std::chrono::seconds kHeartbeatTimeout(10);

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
  if (const auto found = records_.find(id); found != records_.end()) {
    Record& known = found->second;
    if (known.is_connected() && known.registration.connection != connection &&
        !HasTimedOut(known)) {
      return absl::AlreadyExistsError(
          absl::StrCat(DisplayName(known.info), " has the same id; is its directory a copy?"));
    }
    Detach(known);
  }
  if (Record* before = RecordOf(connection)) Detach(*before);
  Record& record = records_[id];
  record.info = datanode;
  record.registration.connection = connection;
  record.registration.needs_position = request.position().run() == 0;
  record.last_contact = clock_();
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
  if (record.inventory.blocks() == 0) records_.erase(record.id());
}

// Each start of a memory datanode has a new id, so the tombstones of exited datanodes would pile
// up. If such a datanode does come back, its blocks are orphans.
void DatanodeManager::ForgetEndedMemoryDatanodes() {
  for (auto next = records_.begin(); next != records_.end();) {
    Record& record = next++->second;
    if (record.is_listed() || record.info.storage_class() != STORAGE_CLASS_MEMORY ||
        clock_() - record.last_contact < kMemoryDatanodeExpiry) {
      continue;
    }
    for (const auto* tombstones :
         {&record.inventory.of_this_run(), &record.inventory.of_earlier_runs()}) {
      while (!tombstones->blocks.empty()) EraseTombstone(record, tombstones->blocks.begin()->first);
    }
    records_.erase(record.id());
  }
}

DatanodeManager::Record* DatanodeManager::RecordOf(ClientId connection) {
  const auto found = registered_.find(connection);
  return found != registered_.end() ? &records_.at(found->second) : nullptr;
}

bool DatanodeManager::HasTimedOut(const Record& record) const {
  return clock_() - record.last_contact >= kHeartbeatTimeout;
}

bool DatanodeManager::IsLive(const Record& record) const {
  return record.registration.has_sent_heartbeat && !record.has_diverged() && !HasTimedOut(record);
}

void DatanodeManager::MarkDiverged(Record& record, Divergence divergence) {
  if (record.has_diverged()) return;
  record.registration.divergence = divergence;
  log_(darpc::LogLevel::kWarning,
       absl::StrCat(DisplayName(record.info),
                    divergence == DIVERGENCE_NAMESPACE
                        ? " has blocks of another namespace"
                        : " has seen changes that this store lacks (either this store is an older "
                          "copy, or the datanode has worked for another copy meanwhile)",
                    ", so it keeps all of its blocks and takes no more; start the NameNode on the "
                    "right --data-dir, or run darpc-fs discard"));
}

absl::Status DatanodeManager::HandleBlockReport(ClientId connection,
                                                const ReportBlocksRequest& report,
                                                ReportBlocksReply& reply) {
  if (absl::Status valid = CheckReport(report); !valid.ok()) return valid;
  const MutexLock lock(mutex_);
  Record* const record = RecordOf(connection);
  if (record == nullptr) return NotRegistered();
  record->last_contact = clock_();
  Orphans& orphans = record->registration.orphans;
  const bool is_foreign = record->registration.divergence == DIVERGENCE_NAMESPACE;
  for (int i = 0; i < report.block_ids_size(); ++i) {
    const BlockId block{report.block_ids(i)};
    if (!is_foreign && record->inventory.StateOf(block) != BLOCK_STATE_UNKNOWN) continue;
    if (orphans.discarded().contains(block)) continue;
    if (!record->has_diverged() && history_.IssuedByThisRun(block)) {
      // The rest of the first report may yet show a divergence. A later report finds the block
      // again.
      if (record->registration.has_sent_heartbeat) reply.add_garbage(Raw(block));
      continue;
    }
    if (!history_.MayHaveIssued(block)) MarkDiverged(*record, DIVERGENCE_HISTORY);
    orphans.Add(block, report.bytes().empty() ? 0 : Footprint(report.bytes(i)));
  }
  return absl::OkStatus();
}

absl::StatusOr<darpc::Future<>> DatanodeManager::HandleHeartbeat(
    ClientId connection, const HeartbeatRequest& heartbeat) {
  const MutexLock lock(mutex_);
  Record* const record = RecordOf(connection);
  if (record == nullptr) return NotRegistered();
  record->last_contact = clock_();
  Registration& registration = record->registration;
  for (int i = 0; i < std::min(heartbeat.freed_size(), kMaxBlocksListed); ++i) {
    EraseTombstone(*record, BlockId{heartbeat.freed(i)});
    registration.orphans.OnFreed(BlockId{heartbeat.freed(i)});
  }
  registration.wake = {};
  // The first heartbeat is answered at once, since the reply says whether the datanode is in
  // service.
  if (!std::exchange(registration.has_sent_heartbeat, true) || registration.has_commit_to_hear ||
      record->has_blocks_to_free()) {
    registration.wake.Set(absl::OkStatus());
  }
  return registration.wake.TakeFuture();
}

void DatanodeManager::EraseTombstone(Record& record, BlockId block) {
  const bool erased = record.inventory.EraseTombstone(block);
  if (erased && queue_ != nullptr) queue_->Erase({record.id(), block});
}

void DatanodeManager::WakeHeartbeat(ClientId connection) {
  const MutexLock lock(mutex_);
  if (Record* record = RecordOf(connection)) record->registration.wake.Set(absl::OkStatus());
}

void DatanodeManager::NoteCommitting(DatanodeId datanode) {
  if (queue_ == nullptr) return;  // There is no store to copy.
  const MutexLock lock(mutex_);
  committing_.push_back(datanode);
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
  *reply.mutable_discardable() = record->Discardable();
  for (const auto& [block, footprint] : record->registration.orphans.discarded()) {
    if (!add(block, FREE_CAUSE_DISCARDED)) break;
  }
  if (record->has_diverged()) return absl::OkStatus();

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

// The tombstones that the datanode is not sent are discarded with its orphans.
Amount DatanodeManager::Record::Discardable() const {
  Amount amount;
  amount.set_blocks(registration.orphans.kept_blocks());
  amount.set_bytes(registration.orphans.kept_bytes());
  if (registration.divergence == DIVERGENCE_NAMESPACE) return amount;
  const auto add = [&amount](const BlockInventory::Tombstones& tombstones) {
    amount.set_blocks(amount.blocks() + tombstones.blocks.size());
    amount.set_bytes(amount.bytes() + tombstones.bytes);
  };
  if (has_diverged() || has_orphans()) add(inventory.of_earlier_runs());
  if (has_diverged()) add(inventory.of_this_run());
  return amount;
}

absl::Status DatanodeManager::Discard(const DiscardRequest& request) {
  const MutexLock lock(mutex_);
  const auto found = records_.find(DatanodeId{request.datanode_id()});
  if (found == records_.end() || !found->second.registration.has_sent_heartbeat) {
    return absl::FailedPreconditionError(
        absl::StrFormat("datanode %016x is not connected, or is still reporting its blocks",
                        request.datanode_id()));
  }
  Record& record = found->second;
  const Amount amount = record.Discardable();
  if (RunId{request.run()} != history_.position().run ||
      request.amount().blocks() != amount.blocks() || request.amount().bytes() != amount.bytes()) {
    return absl::AbortedError(absl::StrCat("what ", DisplayName(record.info),
                                           " would discard has changed since it was shown; "
                                           "look again"));
  }
  log_(darpc::LogLevel::kWarning, absl::StrCat("an operator has told ", DisplayName(record.info),
                                               " to discard ", ToText(amount)));
  Registration& registration = record.registration;
  registration.orphans.DiscardAll();
  registration.needs_position = true;
  // A datanode of another namespace stays diverged until it is empty, and then registers again.
  if (registration.divergence == DIVERGENCE_HISTORY) registration.divergence = DIVERGENCE_NONE;
  registration.wake.Set(absl::OkStatus());
  return absl::OkStatus();
}

}  // namespace namenode
