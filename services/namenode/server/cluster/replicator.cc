#include "services/namenode/server/cluster/replicator.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <vector>

#include "services/namenode/common/messages.h"

namespace namenode {
namespace {

// These bound how long a round holds the mutex.
constexpr int kBlocksPerScanRound = 1024;
constexpr size_t kBlocksPerQueueRound = 512;
constexpr int kBlocksPerRebalance = 4096;

constexpr size_t kMaxRepairsPerDatanode = 32;
constexpr size_t kFewestRoundsUntilRetry = 20;

// For this long after a failed repair, a datanode gets a copy only if no other can.
constexpr std::chrono::seconds kDistrustPeriod(30);

// A block moves only from a datanode that is this many times as full as its target.
constexpr double kImbalanceTolerance = 1.05;

bool HasFailedLately(const DatanodeRecord& datanode, Instant now) {
  return datanode.repair_failed_at && now - *datanode.repair_failed_at < kDistrustPeriod;
}

bool IsInOrder(const Copy& copy) {
  return copy.state >= Copy::State::kGood && copy.datanode->standing == Standing::kWorking;
}

bool IsBusy(const DatanodeRecord& datanode) {
  return datanode.registration.repairs.size() >= kMaxRepairsPerDatanode;
}

}  // namespace

bool Replicator::RunRound(Instant now) {
  UpdateStandings(now);
  if (!is_scanning() && rounds_until_retry_ && --*rounds_until_retry_ == 0) {
    rounds_until_retry_.reset();
    scanned_through_ = BlockId::kNone;
  }
  if (is_scanning()) ContinueScan();
  const bool has_more_steps = !queue_awaits_scan_ && RunQueue(now);
  return has_more_steps || is_scanning();
}

// The scan may find blocks with fewer copies than those in the queue, so the queue waits for it. It
// does not wait for the next scan too, or a datanode that keeps restarting would stop all repairs.
void Replicator::AssessAll() {
  if (is_scanning()) {
    must_scan_again_ |= scanned_through_ != BlockId::kNone;
    return;
  }
  scanned_through_ = BlockId::kNone;
  queue_awaits_scan_ = true;
}

Standing Replicator::StandingOf(const DatanodeRecord& datanode, Instant now) const {
  if (datanode.IsLive(now) && datanode.registration.repairs_blocks) return Standing::kWorking;
  if (datanode.IsUp(now) && !datanode.is_foreign()) return Standing::kReadable;
  return now - datanode.last_contact < repair_after_ ? Standing::kAway : Standing::kOverdue;
}

void Replicator::UpdateStandings(Instant now) {
  std::set<std::pair<StorageClass, std::string_view>> hosts;
  for (auto& [id, datanode] : datanodes_) {
    if (datanode.counts_as_host())
      hosts.emplace(datanode.info.storage_class(), datanode.info.host());
    const Standing standing = StandingOf(datanode, now);
    if (std::exchange(datanode.standing, standing) == standing) continue;
    AssessAll();

    // A frozen datanode must not hold up the blocks that it was repairing.
    if (standing != Standing::kWorking) datanode.registration.repairs.clear();
  }
  decltype(hosts_) counts = {};
  for (const auto& [storage_class, host] : hosts) ++counts[storage_class];
  if (std::exchange(hosts_, counts) != counts) AssessAll();
}

void Replicator::ContinueScan() {
  BlockMap::Blocks& all = blocks_.blocks();
  auto next = all.upper_bound(*scanned_through_);
  for (int count = 0; count < kBlocksPerScanRound && next != all.end(); ++count, ++next) {
    Assess(next->first, next->second);
    scanned_through_ = next->first;
  }
  if (next != all.end()) return;
  queue_awaits_scan_ = false;
  scanned_through_.reset();
  if (std::exchange(must_scan_again_, false)) scanned_through_ = BlockId::kNone;
}

void Replicator::Assess(BlockId id, BlockInfo& block) {
  const RepairPlan plan = PlanRepair(id, block, hosts(block.storage_class()));
  --blocks_in_condition_[static_cast<size_t>(std::exchange(block.condition, plan.condition))];
  ++blocks_in_condition_[static_cast<size_t>(plan.condition)];
  Dequeue(id, block);
  if (plan.step == RepairPlan::Step::kWait) return;
  if (plan.step != RepairPlan::Step::kNone) {
    // A block that lacks no copy comes after all that do.
    block.priority = plan.condition == Condition::kShort ? plan.copies_in_reach : kMaxReplicas;
    queue_.emplace(*block.priority, id);
    return;
  }
  // A check says nothing about a deletion at some later time.
  for (Copy& copy : block.copies) copy.state = std::min(copy.state, Copy::State::kGood);
}

void Replicator::Dequeue(BlockId id, BlockInfo& block) {
  if (block.priority) queue_.erase({*block.priority, id});
  block.priority.reset();
}

bool Replicator::RunQueue(Instant now) {
  std::vector<BlockId> first;
  for (auto next = queue_.begin(); next != queue_.end() && first.size() < kBlocksPerQueueRound;)
    first.push_back(next++->second);

  bool has_advanced = false;
  for (const BlockId id : first) {
    BlockInfo& block = *blocks_.Find(id);
    const Outcome outcome = TakeStep(id, block, now);
    if (outcome == Outcome::kDone) Assess(id, block);
    if (outcome == Outcome::kStalled) RetryLater(id, block);
    has_advanced |= outcome != Outcome::kBusy;
  }
  return has_advanced && !queue_.empty();
}

// The pause grows with the number of blocks, so that these scans take a small share of the time.
void Replicator::RetryLater(BlockId id, BlockInfo& block) {
  Dequeue(id, block);
  if (rounds_until_retry_) return;
  rounds_until_retry_ = kFewestRoundsUntilRetry + blocks_.blocks().size() / kBlocksPerScanRound;
}

Replicator::Outcome Replicator::TakeStep(BlockId id, BlockInfo& block, Instant now) {
  const RepairPlan plan = PlanRepair(id, block, hosts(block.storage_class()));
  if (plan.step == RepairPlan::Step::kCheck) return StartRepair(id, block, *plan.datanodes.front());
  if (plan.step == RepairPlan::Step::kCopy) {
    DatanodeRecord* const target = ChooseTarget(id, block, now);
    return target != nullptr ? StartRepair(id, block, *target) : Outcome::kStalled;
  }
  if (plan.step == RepairPlan::Step::kDelete) {
    // After a crash, the store must not list only copies that have been deleted.
    if (!blocks_.IsStored(id)) return Outcome::kBusy;
    for (DatanodeRecord* datanode : plan.datanodes) blocks_.DeleteCopy(id, block, *datanode);
  }
  return Outcome::kDone;
}

DatanodeRecord* Replicator::ChooseTarget(BlockId id, const BlockInfo& block, Instant now) {
  const auto rank = [&](const DatanodeRecord& datanode) {
    return std::tuple(HasFailedLately(datanode, now), IsBusy(datanode),
                      block.CopyOn(datanode) == nullptr, datanode.fullness());
  };
  DatanodeRecord* best = nullptr;
  for (auto& [datanode_id, datanode] : datanodes_) {
    if (MayGetCopy(id, block, datanode) && (best == nullptr || rank(datanode) < rank(*best)))
      best = &datanode;
  }
  return best;
}

Replicator::Outcome Replicator::StartRepair(BlockId id, BlockInfo& block,
                                            DatanodeRecord& datanode) {
  if (IsBusy(datanode)) return Outcome::kBusy;
  if (block.CopyOn(datanode) == nullptr) blocks_.AddCopy(id, block, datanode, Copy::State::kBad);

  Registration& registration = datanode.registration;
  Repair& repair = registration.unsent_repairs.emplace_back();
  repair.set_id(++last_repair_id_);
  repair.mutable_block()->set_id(Raw(id));
  repair.mutable_block()->set_length(block.length);
  repair.mutable_block()->set_checksum(block.checksum);

  // The repairs take turns at which source comes first.
  for (size_t i = 0; i < block.copies.size(); ++i) {
    const Copy& source = block.copies[(repair.id() + i) % block.copies.size()];
    if (source.datanode != &datanode && IsInReach(source))
      *repair.add_sources() = source.datanode->info;
  }
  registration.repairs[id] = repair.id();
  registration.wake.Set(absl::OkStatus());
  return Outcome::kDone;
}

void Replicator::OnResult(DatanodeRecord& datanode, const RepairResult& result, Instant now) {
  const BlockId id{result.block_id()};
  const auto awaited = datanode.registration.repairs.find(id);
  if (awaited == datanode.registration.repairs.end() || awaited->second != result.id()) return;
  datanode.registration.repairs.erase(awaited);

  BlockInfo& block = *blocks_.Find(id);
  for (Copy& copy : block.copies) {
    if (std::ranges::count(result.bad_sources(), Raw(copy.datanode->id())) > 0)
      copy.state = std::min(copy.state, Copy::State::kSuspect);
  }
  Copy& copy = *block.CopyOn(datanode);
  if (result.failure().empty()) {
    copy.state = Copy::State::kVerified;
    bytes_repaired_ += block.length;
    return Assess(id, block);
  }
  if (result.copy_is_bad()) copy.state = Copy::State::kBad;
  datanode.repair_failed_at = now;
  Assess(id, block);
  RetryLater(id, block);
}

// A move only adds the new copy. The copy on the fullest datanode is then surplus, and goes as any
// other surplus copy does. Until then it counts as used, so the next call has to wait for that.
RebalanceReply Replicator::Rebalance(BlockId after, Instant now) {
  RebalanceReply reply;
  UpdateStandings(now);
  reply.set_busy(is_scanning() || health().repairing() > 0);
  if (reply.busy()) return reply;

  std::map<const DatanodeRecord*, uint64_t> leaving_bytes;
  const auto bytes_of = [&](const DatanodeRecord* datanode) {
    return datanode->inventory.held_bytes() - leaving_bytes[datanode];
  };
  const auto fullness = [&](const DatanodeRecord* datanode) {
    return datanode->ShareOf(bytes_of(datanode));
  };

  BlockMap::Blocks& all = blocks_.blocks();
  auto next = all.upper_bound(after);
  for (int count = 0; count < kBlocksPerRebalance && next != all.end(); ++count, ++next) {
    auto& [id, block] = *next;
    if (block.is_removed || block.copies.empty()) continue;
    if (!std::ranges::all_of(block.copies, IsInOrder)) {
      reply.set_obstacle(
          "some copies are bad, or on datanodes that are out of service; see darpc-fs df");
      continue;
    }
    const DatanodeRecord* const source = std::ranges::max(block.copies, {}, [&](const Copy& copy) {
                                           return fullness(copy.datanode);
                                         }).datanode;
    const auto rank = [&](const DatanodeRecord& datanode) {
      return std::pair(HasFailedLately(datanode, now), fullness(&datanode));
    };
    DatanodeRecord* target = nullptr;
    for (auto& [datanode_id, datanode] : datanodes_) {
      const double fullness_after = datanode.ShareOf(bytes_of(&datanode) + block.footprint());
      if (fullness(source) > kImbalanceTolerance * fullness_after &&
          MayGetCopy(id, block, datanode, source) &&
          (target == nullptr || rank(datanode) < rank(*target))) {
        target = &datanode;
      }
    }
    if (target == nullptr) continue;
    if (source->has_orphans() || HasFailedLately(*target, now)) {
      reply.set_obstacle(
          source->has_orphans()
              ? DisplayName(source->info) + " has orphans, and so deletes no copy; see darpc-fs df"
              : DisplayName(target->info) + " has just failed a repair; see its log");
      continue;
    }
    if (StartRepair(id, block, *target) == Outcome::kBusy) break;
    leaving_bytes[source] += block.footprint();
    reply.mutable_moving()->set_blocks(reply.moving().blocks() + 1);
    reply.mutable_moving()->set_bytes(reply.moving().bytes() + block.footprint());
  }
  if (next != all.end()) reply.set_last(Raw(next->first) - 1);
  return reply;
}

BlockHealth Replicator::health() const {
  const auto count = [this](Condition condition) {
    return blocks_in_condition_[static_cast<size_t>(condition)];
  };
  BlockHealth health;
  health.set_lost(count(Condition::kLost));
  health.set_unavailable(count(Condition::kUnavailable));
  health.set_short_of_copies(count(Condition::kShort));
  health.set_awaiting_hosts(count(Condition::kAwaitingHosts));
  uint64_t repairing = queue_.size();
  for (const auto& [id, datanode] : datanodes_) repairing += datanode.registration.repairs.size();
  health.set_repairing(repairing);
  health.set_is_counting(is_scanning());
  health.set_bytes_repaired(bytes_repaired_);
  return health;
}

}  // namespace namenode
