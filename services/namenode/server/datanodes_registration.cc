// What a datanode tells the NameNode, and what it is told to delete.

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/common/messages.h"
#include "services/namenode/server/datanodes.h"
#include "src/program/printable.h"

namespace namenode {
namespace {

constexpr std::chrono::seconds kLongestSilence(10);

// A memory datanode that has been away for this long has almost surely ended.
constexpr std::chrono::hours kLongestAbsenceOfMemory(1);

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

std::string Mention(const Datanode& datanode) {
  return "the datanode at " + darpc::program::Printable(datanode.address());
}

}  // namespace

// Coming and going.

absl::Status Datanodes::Register(ClientId connection, const RegisterRequest& request,
                                 NamespaceId ours) {
  const Datanode& datanode = request.datanode();
  if (absl::Status sound = CheckDatanode(datanode); !sound.ok()) return sound;
  const NamespaceId theirs{request.namespace_id()};
  const bool is_foreign = theirs != NamespaceId::kNone && theirs != ours;
  if (is_foreign && !request.has_position()) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "the datanode has blocks of namespace %016x, but this NameNode serves %016x", Raw(theirs),
        Raw(ours)));
  }
  const DatanodeId id{datanode.id()};
  const std::lock_guard lock(mutex_);
  if (const auto found = records_.find(id); found != records_.end()) {
    Record& known = found->second;
    if (known.is_connected() && known.registration.connection != connection && !IsSilent(known)) {
      return absl::AlreadyExistsError(
          absl::StrCat(Mention(known.info), " has the same id; is its directory a copy?"));
    }
    Detach(known);
  }
  if (Record* before = RecordOf(connection)) Detach(*before);
  Record& record = records_[id];
  record.info = datanode;
  record.registration.connection = connection;
  record.last_heard = clock_();
  registered_[connection] = id;
  has_had_disk_ |= datanode.storage_class() == STORAGE_CLASS_DISK;
  if (is_foreign) Diverge(record, DIVERGENCE_NAMESPACE);
  if (!history_.Contains(FromMessage(request.position()))) Diverge(record, DIVERGENCE_HISTORY);
  ForgetEndedMemoryDatanodes();
  return absl::OkStatus();
}

void Datanodes::Disconnect(ClientId connection) {
  const std::lock_guard lock(mutex_);
  if (Record* record = RecordOf(connection)) Detach(*record);
}

void Datanodes::Detach(Record& record) {
  registered_.erase(std::exchange(record.registration, {}).connection);
  if (record.account.blocks() == 0) records_.erase(record.id());
}

// Each start of a memory datanode has a new id, so the tombstones of those that have ended would
// pile up. If one does come back, its blocks are orphans.
void Datanodes::ForgetEndedMemoryDatanodes() {
  for (auto next = records_.begin(); next != records_.end();) {
    Record& record = next++->second;
    if (record.is_listed() || record.info.storage_class() != STORAGE_CLASS_MEMORY ||
        clock_() - record.last_heard < kLongestAbsenceOfMemory) {
      continue;
    }
    while (record.account.blocks() > 0) {
      EraseTombstone(record, record.account.tombstones().begin()->first);
    }
    records_.erase(record.id());
  }
}

Datanodes::Record* Datanodes::RecordOf(ClientId connection) {
  const auto found = registered_.find(connection);
  return found != registered_.end() ? &records_.at(found->second) : nullptr;
}

bool Datanodes::IsSilent(const Record& record) const {
  return clock_() - record.last_heard >= kLongestSilence;
}

bool Datanodes::IsLive(const Record& record) const {
  return record.registration.has_beaten && !record.has_diverged() && !IsSilent(record);
}

void Datanodes::Diverge(Record& record, Divergence divergence) {
  if (record.has_diverged()) return;
  record.registration.divergence = divergence;
  log_(darpc::LogLevel::kWarning,
       absl::StrCat(Mention(record.info),
                    divergence == DIVERGENCE_NAMESPACE
                        ? " has blocks of another namespace"
                        : " has seen changes that this store lacks, as an older copy would",
                    ", so it keeps all of its blocks and takes no more; start the NameNode on the "
                    "right --data-dir, or run darpc-fs discard"));
}

// Reports and heartbeats.

absl::Status Datanodes::TakeReport(ClientId connection, const ReportBlocksRequest& report,
                                   ReportBlocksReply& reply) {
  if (absl::Status sound = CheckReport(report); !sound.ok()) return sound;
  const std::lock_guard lock(mutex_);
  Record* const record = RecordOf(connection);
  if (record == nullptr) return NotRegistered();
  record->last_heard = clock_();
  Orphans& orphans = record->registration.orphans;
  const bool is_foreign = record->registration.divergence == DIVERGENCE_NAMESPACE;
  for (int i = 0; i < report.block_ids_size(); ++i) {
    const BlockId block{report.block_ids(i)};
    if (!is_foreign && record->account.StateOf(block) != BLOCK_STATE_UNKNOWN) continue;
    if (orphans.discarded().contains(block)) continue;
    if (!record->has_diverged() && history_.IssuedByThisRun(block)) {
      reply.add_garbage(Raw(block));
      continue;
    }
    if (!history_.MayHaveIssued(block)) Diverge(*record, DIVERGENCE_HISTORY);
    orphans.Add(block, report.bytes().empty() ? 0 : Footprint(report.bytes(i)));
  }
  return absl::OkStatus();
}

absl::StatusOr<darpc::Future<>> Datanodes::Hear(ClientId connection,
                                                const HeartbeatRequest& heartbeat) {
  const std::lock_guard lock(mutex_);
  Record* const record = RecordOf(connection);
  if (record == nullptr) return NotRegistered();
  record->last_heard = clock_();
  Registration& registration = record->registration;
  for (int i = 0; i < std::min(heartbeat.freed_size(), kMaxBlocksListed); ++i) {
    EraseTombstone(*record, BlockId{heartbeat.freed(i)});
    registration.orphans.OnFreed(BlockId{heartbeat.freed(i)});
  }
  registration.wake = {};
  // The answer to the first tells a datanode whether it is in service.
  if (!std::exchange(registration.has_beaten, true) || record->has_blocks_to_free()) {
    registration.wake.Set(absl::OkStatus());
  }
  return registration.wake.TakeFuture();
}

void Datanodes::EraseTombstone(Record& record, BlockId block) {
  const bool erased = record.account.EraseTombstone(block);
  if (erased && queue_ != nullptr) queue_->Erase({record.id(), block});
}

void Datanodes::Wake(ClientId connection) {
  const std::lock_guard lock(mutex_);
  if (Record* record = RecordOf(connection)) record->registration.wake.Set(absl::OkStatus());
}

absl::Status Datanodes::Answer(ClientId connection, HeartbeatReply& reply) {
  const std::lock_guard lock(mutex_);
  const Record* const record = RecordOf(connection);
  if (record == nullptr) return NotRegistered();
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

  *reply.mutable_position() = ToMessage(history_.position());
  for (const auto& [block, tombstone] : record->account.tombstones()) {
    if (!add(block, tombstone.cause)) break;
  }
  return absl::OkStatus();
}

// Discarding.

// A datanode that has diverged is not told of its tombstones, so these go with the orphans.
Amount Datanodes::Record::Discardable() const {
  const bool with_tombstones = registration.divergence == DIVERGENCE_HISTORY;
  Amount amount;
  amount.set_blocks(registration.orphans.kept_blocks() +
                    (with_tombstones ? account.tombstones().size() : 0));
  amount.set_bytes(registration.orphans.kept_bytes() +
                   (with_tombstones ? account.tombstone_bytes() : 0));
  return amount;
}

absl::Status Datanodes::Discard(const DiscardRequest& request) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(DatanodeId{request.datanode_id()});
  if (found == records_.end() || !found->second.registration.has_beaten) {
    return absl::FailedPreconditionError(
        absl::StrFormat("datanode %016x is not connected, or is still reporting its blocks",
                        request.datanode_id()));
  }
  Record& record = found->second;
  const Amount amount = record.Discardable();
  if (RunId{request.run()} != history_.position().run ||
      request.amount().blocks() != amount.blocks() || request.amount().bytes() != amount.bytes()) {
    return absl::AbortedError(absl::StrCat("what ", Mention(record.info),
                                           " would discard has changed since it was shown; "
                                           "look again"));
  }
  log_(darpc::LogLevel::kWarning,
       absl::StrCat("an operator has told ", Mention(record.info), " to discard ", ToText(amount)));
  Registration& registration = record.registration;
  registration.orphans.DiscardAll();
  // One of another namespace registers again once it is empty.
  if (registration.divergence == DIVERGENCE_HISTORY) registration.divergence = DIVERGENCE_NONE;
  registration.wake.Set(absl::OkStatus());
  return absl::OkStatus();
}

}  // namespace namenode
