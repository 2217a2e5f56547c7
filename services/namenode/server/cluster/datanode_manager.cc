// Start-up, block placement and queries.

#include "services/namenode/server/cluster/datanode_manager.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"

namespace namenode {
namespace {

// After a restart of the NameNode, datanodes reconnect within this time. After a takeover they may
// first have to give up on the old leader, so those on record get until `kHeartbeatTimeout`.
constexpr std::chrono::seconds kStartupGracePeriod(3);

const char* NameOf(StorageClass storage_class) {
  if (storage_class == STORAGE_CLASS_MEMORY) return "memory datanode";
  return storage_class == STORAGE_CLASS_DISK ? "disk datanode" : "datanode";
}

bool IsOfClass(const DatanodeRecord& record, StorageClass storage_class) {
  return storage_class == STORAGE_CLASS_ANY || storage_class == record.info.storage_class();
}

bool MeetsConstraints(const DatanodeRecord& record, const PlacementConstraints& constraints) {
  return IsOfClass(record, constraints.storage_class) && !record.info.retiring() &&
         std::ranges::count(constraints.avoid, record.info.id()) == 0;
}

}  // namespace

DatanodeManager::DatanodeManager(History& history, DatanodeManagerOptions options)
    : history_(history),
      options_(std::move(options)),
      blocks_(records_, history, options_.has_store),
      replicator_(records_, blocks_, options_.repair_after) {}

void DatanodeManager::Start(const ClusterRecords& stored, bool has_had_disk) {
  const MutexLock lock(mutex_);
  blocks_.Restore(stored);
  has_had_disk_ = has_had_disk;
  started_ = options_.clock();
  for (auto& [id, record] : records_) record.last_contact = started_;
}

DatanodeRecord* DatanodeManager::Find(DatanodeId id) {
  const auto found = records_.find(id);
  return found != records_.end() ? &found->second : nullptr;
}

// If the cluster has never had a disk datanode, ANY stays, and can match only memory datanodes.
void DatanodeManager::Resolve(PlacementConstraints& constraints) const {
  if (constraints.storage_class == STORAGE_CLASS_ANY && has_had_disk_)
    constraints.storage_class = STORAGE_CLASS_DISK;
  if (constraints.copies == 0) constraints.copies = DefaultReplicas(constraints.storage_class);
}

int DatanodeManager::CountHosts(StorageClass storage_class, const Record* without) const {
  std::set<std::string_view> hosts;
  for (const auto& [id, record] : records_) {
    if (&record != without && record.counts_as_host() && IsOfClass(record, storage_class))
      hosts.insert(record.info.host());
  }
  return static_cast<int>(hosts.size());
}

// Hosts that are down count too, or a failure would silently leave new files with a single copy.
int DatanodeManager::FewestCopies(const PlacementConstraints& constraints) const {
  return constraints.copies > 1 && CountHosts(constraints.storage_class) > 1 ? 2 : 1;
}

bool DatanodeManager::AwaitsDatanodes() const {
  const auto is_awaited = [](const auto& entry) {
    return entry.second.is_listed() && !entry.second.has_registered;
  };
  return options_.clock() - started_ <
         (std::ranges::any_of(records_, is_awaited) ? kHeartbeatTimeout : kStartupGracePeriod);
}

bool DatanodeManager::HasSettled() {
  const MutexLock lock(mutex_);
  return !AwaitsDatanodes() && !replicator_.is_scanning();
}

// The text has no sizes, so that it is the same for every file and a program can print it once.
absl::Status DatanodeManager::NoRoomError(const PlacementConstraints& constraints) const {
  std::set<std::string_view> live_hosts;
  bool may_change = AwaitsDatanodes();
  const char* cure_if_full = "remove files or add a datanode";
  std::string cure = "start a datanode-rpc";
  for (const auto& [id, record] : records_) {
    if (!MeetsConstraints(record, constraints) || !record.is_listed()) continue;
    if (record.IsLive(options_.clock())) {
      live_hosts.insert(record.info.host());
      may_change |= record.has_blocks_to_free();
      if (record.has_orphans()) cure_if_full = "free the space that is held with darpc-fs discard";
    } else {
      cure = absl::StrCat("the one at ", record.info.address(),
                          record.has_diverged() ? " has diverged from this NameNode" : " is down",
                          "; see darpc-fs df");
    }
  }
  const absl::StatusCode code =
      may_change ? absl::StatusCode::kUnavailable : absl::StatusCode::kResourceExhausted;
  const std::string kind =
      absl::StrCat(constraints.avoid.empty() ? "" : "other ", NameOf(constraints.storage_class));
  if (live_hosts.empty()) return {code, absl::StrCat("no ", kind, " is in service: ", cure)};

  const int fewest = FewestCopies(constraints);
  if (std::ssize(live_hosts) < fewest) {
    return {code, absl::StrCat("it needs copies on two hosts, and only one has a ", kind,
                               " in service: ", cure, ", or accept one copy with --replicas 1")};
  }
  return {code,
          absl::StrCat("there is no room for it on ", fewest > 1 ? "two hosts with a " : "any ",
                       kind, "; see darpc-fs df, and ", cure_if_full)};
}

// A host can take at most one copy of each byte.
absl::Status DatanodeManager::CheckRoom(PlacementConstraints constraints, uint64_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  const MutexLock lock(mutex_);
  Resolve(constraints);
  std::map<std::string_view, uint64_t> room_of_host;
  for (const auto& [id, record] : records_) {
    if (!MeetsConstraints(record, constraints) || !record.IsLive(options_.clock())) continue;
    uint64_t& room = room_of_host[record.info.host()];
    room += std::min(record.room(), bytes - room);
  }
  absl::uint128 room = 0;
  for (const auto& [host, usable] : room_of_host) room += usable;
  const bool fits = room >= absl::uint128(bytes) * FewestCopies(constraints);
  return fits ? absl::OkStatus() : NoRoomError(constraints);
}

absl::StatusOr<Placement> DatanodeManager::Place(uint32_t length,
                                                 PlacementConstraints constraints) {
  const MutexLock lock(mutex_);
  const Instant now = options_.clock();
  Resolve(constraints);
  std::vector<Record*> candidates;
  for (auto& [id, record] : records_) {
    if (record.room() >= Footprint(StoredBytes(length)) && MeetsConstraints(record, constraints) &&
        record.IsLive(now)) {
      candidates.push_back(&record);
    }
  }
  std::vector<Record*> chosen;
  while (!candidates.empty() && std::ssize(chosen) < constraints.copies) {
    Record* const best = std::ranges::min(candidates, {}, [&](const Record* record) {
      return std::pair(record->info.host() != constraints.host, record->last_placement);
    });
    chosen.push_back(best);
    std::erase_if(candidates,
                  [best](const Record* other) { return other->info.host() == best->info.host(); });
  }
  if (chosen.size() < 2 && std::ssize(chosen) < FewestCopies(constraints))
    return NoRoomError(constraints);

  Placement placement = {history_.NextBlockId(), length, {}, chosen.front()->info.storage_class()};
  for (Record* record : chosen) {
    record->last_placement = ++placements_;
    record->inventory.Hold(placement.block, length);
    placement.datanodes.push_back(record->id());
  }
  return placement;
}

void DatanodeManager::FreeUncommitted(const Placement& placement) {
  const MutexLock lock(mutex_);
  for (const DatanodeId id : placement.datanodes) {
    Record* const record = Find(id);
    if (record == nullptr || !record->inventory.held().contains(placement.block)) continue;
    record->inventory.Release(placement.block, placement.length);
    blocks_.AddTombstone(*record, placement.block, {placement.length, FREE_CAUSE_UNCOMMITTED});
  }
}

bool DatanodeManager::MayHaveLostACopy(const Placement& placement) {
  const MutexLock lock(mutex_);
  for (const DatanodeId id : placement.datanodes) {
    const Record* const record = Find(id);
    if (record == nullptr || !record->inventory.held().contains(placement.block)) return true;
    if (placement.storage_class == STORAGE_CLASS_MEMORY && !record->is_connected()) return true;
  }
  return false;
}

bool DatanodeManager::Describe(DatanodeId id, Datanode& datanode) {
  const MutexLock lock(mutex_);
  const Record* const record = Find(id);
  if (record != nullptr) Describe(*record, datanode);
  return record != nullptr;
}

void DatanodeManager::DescribeAll(Usage& usage) {
  const MutexLock lock(mutex_);
  usage.set_run(Raw(history_.position().run));
  *usage.mutable_block_health() = replicator_.health();
  for (const auto& [id, record] : records_) {
    if (record.is_listed()) Describe(record, *usage.add_datanodes());
  }
}

void DatanodeManager::Describe(const Record& record, Datanode& datanode) const {
  datanode = record.info;
  datanode.set_live(record.IsLive(options_.clock()));
  datanode.set_used(record.used());
  datanode.set_blocks(record.inventory.blocks() + record.registration.orphans.blocks());
  datanode.set_held_blocks(record.inventory.held().size());
  datanode.set_discarding(record.registration.orphans.discarded().size());
  datanode.clear_divergence();
  datanode.clear_discardable();
  if (!record.registration.has_sent_heartbeat) return;
  datanode.set_divergence(record.registration.divergence);
  if (const Amount amount = Discardable(record); amount.blocks() > 0) {
    *datanode.mutable_discardable() = amount;
  }
}

}  // namespace namenode
