// The rules that say what a block needs. They change nothing.
#pragma once

#include <cstdint>

#include "services/namenode/server/cluster/block_map.h"

namespace namenode {

// A block takes one step at a time, and is looked at again after each.
struct RepairPlan {
  enum class Step {
    kNone,
    kWait,    // A datanode is at work on the block.
    kCheck,   // `datanodes` has one datanode, which must check its copy.
    kCopy,    // The block needs a further copy.
    kDelete,  // The copies on `datanodes` are surplus.
  };

  Condition condition = Condition::kWhole;
  uint8_t copies_in_reach = 0;  // Copies on one host count as one.
  Step step = Step::kNone;
  absl::InlinedVector<DatanodeRecord*, 3> datanodes = {};
};

// Returns how many copies a block can have, where `hosts` hosts have a datanode of its class.
inline int CopiesDue(const BlockInfo& block, int hosts) {
  return std::min<int>(block.replicas, std::max(hosts, 1));
}

RepairPlan PlanRepair(BlockId id, const BlockInfo& block, int hosts);

// Whether a reader or another datanode can expect to get the block from this copy.
bool IsInReach(const Copy& copy);

// Whether `datanode` may get a new copy of the block, or have its bad copy replaced. A copy on
// `leaving` does not stand in the way, even on the same host.
bool MayGetCopy(BlockId id, const BlockInfo& block, const DatanodeRecord& datanode,
                const DatanodeRecord* leaving = nullptr);

}  // namespace namenode
