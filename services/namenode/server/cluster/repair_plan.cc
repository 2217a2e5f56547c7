#include "services/namenode/server/cluster/repair_plan.h"

#include <algorithm>
#include <utility>

namespace namenode {
namespace {

using Copies = absl::InlinedVector<const Copy*, 4>;

bool IsIntact(const Copy& copy) { return copy.state != Copy::State::kBad; }
bool IsOnWorkingDatanode(const Copy& copy) { return copy.datanode->standing == Standing::kWorking; }

// Whether the block can count on this copy, though its datanode may be down for now.
bool WillLast(const Copy& copy) {
  return IsIntact(copy) && copy.datanode->standing != Standing::kOverdue &&
         !copy.datanode->info.retiring();
}

bool IsWorthKeeping(const Copy& copy) { return WillLast(copy) && IsOnWorkingDatanode(copy); }

// Returns one copy that passes `test` from each host, those on the emptiest datanodes first.
Copies OneForEachHost(const BlockInfo& block, bool (*test)(const Copy&)) {
  Copies passing;
  for (const Copy& copy : block.copies) {
    if (test(copy)) passing.push_back(&copy);
  }
  std::ranges::sort(passing, {}, [](const Copy* copy) { return copy->datanode->fullness(); });
  Copies chosen;
  for (const Copy* copy : passing) {
    const auto shares_host = [copy](const Copy* other) {
      return other->datanode->info.host() == copy->datanode->info.host();
    };
    if (std::ranges::none_of(chosen, shares_host)) chosen.push_back(copy);
  }
  return chosen;
}

Condition ConditionOf(const BlockInfo& block, int in_reach, int due) {
  if (in_reach == 0) {
    return std::ranges::any_of(block.copies, IsIntact) ? Condition::kUnavailable : Condition::kLost;
  }
  if (in_reach < due) return Condition::kShort;
  return in_reach < block.replicas ? Condition::kAwaitingHosts : Condition::kWhole;
}

// No copy is deleted until the datanodes of enough other copies have read theirs and found it good.
void PlanDeletion(const BlockInfo& block, int due, RepairPlan& plan) {
  Copies kept = OneForEachHost(block, IsWorthKeeping);
  if (std::ssize(kept) < due) return;
  kept.resize(due);
  for (const Copy& copy : block.copies) {
    if (std::ranges::count(kept, &copy) > 0) continue;
    if (IsOnWorkingDatanode(copy) || copy.datanode->info.retiring())
      plan.datanodes.push_back(copy.datanode);
  }
  if (plan.datanodes.empty()) return;
  plan.step = RepairPlan::Step::kDelete;
  for (const Copy* copy : kept) {
    if (copy->state == Copy::State::kVerified) continue;
    plan.step = RepairPlan::Step::kCheck;
    plan.datanodes = {copy->datanode};
  }
}

}  // namespace

bool IsInReach(const Copy& copy) {
  return IsIntact(copy) && copy.datanode->standing <= Standing::kReadable;
}

RepairPlan PlanRepair(BlockId id, const BlockInfo& block, int hosts) {
  if (block.is_removed) return {};
  const int due = CopiesDue(block, hosts);
  const auto in_reach = static_cast<uint8_t>(OneForEachHost(block, IsInReach).size());
  RepairPlan plan = {ConditionOf(block, in_reach, due), in_reach};

  const auto is_in_repair = [id](const Copy& copy) {
    return copy.datanode->registration.repairs.contains(id);
  };
  const auto* const suspect = std::ranges::find_if(block.copies, [](const Copy& copy) {
    return copy.state == Copy::State::kSuspect && IsOnWorkingDatanode(copy);
  });
  if (std::ranges::any_of(block.copies, is_in_repair)) {
    plan.step = RepairPlan::Step::kWait;
  } else if (suspect != block.copies.end()) {
    plan.step = RepairPlan::Step::kCheck;
    plan.datanodes = {suspect->datanode};
  } else if (std::ssize(OneForEachHost(block, WillLast)) < due) {
    if (in_reach > 0) plan.step = RepairPlan::Step::kCopy;
  } else {
    PlanDeletion(block, due, plan);
  }
  return plan;
}

bool MayGetCopy(BlockId id, const BlockInfo& block, const DatanodeRecord& datanode,
                const DatanodeRecord* leaving) {
  if (datanode.standing != Standing::kWorking || datanode.info.retiring() ||
      datanode.info.storage_class() != block.storage_class()) {
    return false;
  }
  const auto stands_in_the_way = [&](const Copy& copy) {
    return copy.datanode != leaving && WillLast(copy) &&
           copy.datanode->info.host() == datanode.info.host();
  };
  if (std::ranges::any_of(block.copies, stands_in_the_way)) return false;
  if (const Copy* const present = block.CopyOn(datanode)) return !IsIntact(*present);

  // A datanode that has yet to delete an earlier copy would delete the new one.
  return datanode.room() >= block.footprint() &&
         datanode.inventory.StateOf(id) == BLOCK_STATE_UNKNOWN;
}

}  // namespace namenode
