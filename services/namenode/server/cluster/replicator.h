#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/btree_set.h"
#include "services/namenode/server/cluster/block_map.h"
#include "services/namenode/server/cluster/repair_plan.h"

namespace namenode {

// Keeps every block at its number of copies. It queues the blocks that need a step, those with the
// fewest copies first, and hands the steps to the datanodes a few at a time. A change to one block
// is assessed at once, and a change to a datanode starts a scan of all blocks. The DatanodeManager
// owns it and guards it with its mutex.
class Replicator {
 public:
  Replicator(DatanodeRecords& datanodes, BlockMap& blocks, std::chrono::milliseconds repair_after)
      : datanodes_(datanodes), blocks_(blocks), repair_after_(repair_after) {}

  // Does a bounded amount of work, and returns whether more is ready.
  bool RunRound(Instant now);

  // Call these after any change to a block, or to the set of datanodes.
  void Assess(BlockId id, BlockInfo& block);
  void AssessAll();

  void OnResult(DatanodeRecord& datanode, const RepairResult& result, Instant now);

  // Starts to move some blocks, as the Rebalance call of namenode.proto describes.
  RebalanceReply Rebalance(BlockId after, Instant now);

  // Returns the number of hosts that have a datanode of this class, as of the last round.
  int hosts(StorageClass storage_class) const { return hosts_[storage_class]; }

  bool is_scanning() const { return scanned_through_.has_value(); }
  BlockHealth health() const;

 private:
  enum class Outcome { kDone, kBusy, kStalled };

  void UpdateStandings(Instant now);
  Standing StandingOf(const DatanodeRecord& datanode, Instant now) const;
  void ContinueScan();
  bool RunQueue(Instant now);
  void Dequeue(BlockId id, BlockInfo& block);
  void RetryLater(BlockId id, BlockInfo& block);
  Outcome TakeStep(BlockId id, BlockInfo& block, Instant now);
  DatanodeRecord* ChooseTarget(BlockId id, const BlockInfo& block, Instant now);
  Outcome StartRepair(BlockId id, BlockInfo& block, DatanodeRecord& datanode);

  DatanodeRecords& datanodes_;
  BlockMap& blocks_;
  const std::chrono::milliseconds repair_after_;

  std::array<int, StorageClass_ARRAYSIZE> hosts_ = {};

  // A new block starts as whole without being counted, so that one count means nothing.
  std::array<uint64_t, static_cast<size_t>(Condition::kLost) + 1> blocks_in_condition_ = {};
  absl::btree_set<std::pair<uint8_t, BlockId>> queue_;       // Each entry starts with its priority.
  std::optional<BlockId> scanned_through_ = BlockId::kNone;  // It is set during a scan.
  bool must_scan_again_ = false;
  bool queue_awaits_scan_ = true;

  // A block whose step has failed, or has no datanode to go to, leaves the queue. This counts down
  // to the scan that gives it another try. It counts rounds, since tests stop the clock.
  std::optional<size_t> rounds_until_retry_;

  uint64_t last_repair_id_ = 0;
  uint64_t bytes_repaired_ = 0;
};

}  // namespace namenode
