// What an operator does to datanodes: discard, retire, forget and rebalance.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/common/messages.h"
#include "services/namenode/server/cluster/datanode_manager.h"

namespace namenode {
namespace {

absl::Status NoSuchDatanode(uint64_t id) {
  return absl::NotFoundError(absl::StrFormat("the NameNode knows no datanode %016x", id));
}

// Counts the blocks of files that have an intact copy on `record`, and pass `test`.
uint64_t CountBlocks(BlockMap& blocks, const DatanodeRecord& record,
                     absl::FunctionRef<bool(const BlockInfo& block)> test) {
  return std::ranges::count_if(record.inventory.held(), [&](BlockId id) {
    const BlockInfo* const block = blocks.Find(id);
    return block != nullptr && !block->is_removed &&
           block->CopyOn(record)->state != Copy::State::kBad && test(*block);
  });
}

}  // namespace

// The tombstones that the datanode is not sent are discarded with its orphans.
Amount DatanodeManager::Discardable(const Record& record) {
  const Registration& registration = record.registration;
  Amount amount;
  amount.set_blocks(registration.orphans.kept_blocks());
  amount.set_bytes(registration.orphans.kept_bytes());
  if (record.is_foreign()) return amount;
  const auto add = [&amount](const BlockInventory::Tombstones& tombstones) {
    amount.set_blocks(amount.blocks() + tombstones.blocks.size());
    amount.set_bytes(amount.bytes() + tombstones.bytes);
  };
  if (record.has_diverged() || record.has_orphans()) add(record.inventory.of_earlier_runs());
  if (record.has_diverged()) add(record.inventory.of_this_run());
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
  const Amount amount = Discardable(record);
  if (RunId{request.run()} != history_.position().run ||
      request.amount().blocks() != amount.blocks() || request.amount().bytes() != amount.bytes()) {
    return absl::AbortedError(absl::StrCat("what ", DisplayName(record.info),
                                           " would discard has changed since it was shown; "
                                           "look again"));
  }
  options_.log(darpc::LogLevel::kWarning,
               absl::StrCat("an operator has told ", DisplayName(record.info), " to discard ",
                            ToText(amount)));
  Registration& registration = record.registration;
  registration.orphans.DiscardAll();
  registration.needs_position = true;
  // A datanode of another namespace stays diverged until it is empty, and then registers again.
  if (registration.divergence == DIVERGENCE_HISTORY) registration.divergence = DIVERGENCE_NONE;
  registration.wake.Set(absl::OkStatus());
  return absl::OkStatus();
}

absl::Status DatanodeManager::Retire(const RetireRequest& request) {
  const MutexLock lock(mutex_);
  Record* const record = Find(DatanodeId{request.datanode_id()});
  if (record == nullptr) return NoSuchDatanode(request.datanode_id());
  if (record->info.retiring() != request.cancel()) return absl::OkStatus();

  const std::string name = DisplayName(record->info);
  const int hosts = CountHosts(record->info.storage_class(), record);
  if (!request.cancel() && hosts < CountHosts(record->info.storage_class())) {
    const uint64_t blocks = CountBlocks(
        blocks_, *record, [hosts](const BlockInfo& block) { return block.replicas > hosts; });
    if (blocks > 0 && hosts == 0) {
      return absl::FailedPreconditionError(
          absl::StrCat("no other datanode could take the blocks of ", name, "; add one first"));
    }
    if (blocks > 0 && !request.accept_fewer_copies()) {
      return absl::FailedPreconditionError(
          absl::StrCat("without ", name, ", ", Count(hosts, "host", "hosts"), " would remain, and ",
                       Count(blocks, "block", "blocks"),
                       " would lose a copy; add a host first, or give --yes to accept that"));
    }
  }
  options_.log(darpc::LogLevel::kWarning,
               absl::StrCat("an operator has ", request.cancel() ? "recalled " : "retired ", name));
  record->info.set_retiring(!request.cancel());
  blocks_.NoteChanged(*record);
  replicator_.AssessAll();
  return absl::OkStatus();
}

absl::Status DatanodeManager::Forget(const ForgetRequest& request) {
  const MutexLock lock(mutex_);
  Record* const record = Find(DatanodeId{request.datanode_id()});
  if (record == nullptr) return NoSuchDatanode(request.datanode_id());
  const std::string name = DisplayName(record->info);
  if (record->is_connected() && !record->HasTimedOut(options_.clock())) {
    return absl::FailedPreconditionError(
        absl::StrCat(name, " is running; retire it, or stop it first"));
  }
  const uint64_t last_copies = CountBlocks(blocks_, *record, [](const BlockInfo& block) {
    return std::ranges::count(block.copies, Copy::State::kBad, &Copy::state) + 1 ==
           std::ssize(block.copies);
  });
  if (last_copies > 0 && !request.accept_loss()) {
    return absl::FailedPreconditionError(
        absl::StrCat(name, " has the last good copy of ", Count(last_copies, "block", "blocks"),
                     "; start it again, or give --yes to accept their loss"));
  }
  options_.log(darpc::LogLevel::kWarning, absl::StrCat("an operator has forgotten ", name));
  registered_.erase(record->registration.connection);
  blocks_.EraseDatanode(*record);
  replicator_.AssessAll();
  return absl::OkStatus();
}

RebalanceReply DatanodeManager::Rebalance(BlockId after) {
  const MutexLock lock(mutex_);
  return replicator_.Rebalance(after, options_.clock());
}

}  // namespace namenode
