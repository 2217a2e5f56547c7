#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>

#include "darpc/darpc.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/server/clock.h"
#include "services/namenode/server/cluster/block_map.h"
#include "services/namenode/server/cluster/replicator.h"
#include "services/namenode/server/peer_info.h"
#include "services/namenode/server/store/history.h"
#include "services/namenode/server/tree/tree.h"

namespace namenode {

// Returns the number of copies that a file gets if its writer names none.
constexpr int DefaultReplicas(StorageClass storage_class) {
  return storage_class == STORAGE_CLASS_DISK ? 3 : 1;
}

// A writer's constraints on the datanodes that get a new block.
struct PlacementConstraints {
  StorageClass storage_class = STORAGE_CLASS_ANY;
  int copies = 0;  // Zero stands for `DefaultReplicas`.
  std::string_view host = {};
  std::span<const uint64_t> avoid = {};
};

// A new block, and the datanodes that it was placed on.
struct Placement {
  BlockId block;
  uint32_t length;
  DatanodeIds datanodes;
  StorageClass storage_class;
};

struct DatanodeManagerOptions {
  Clock clock;
  darpc::LogSink log;
  std::chrono::milliseconds repair_after;
  bool has_store;
};

// Tracks the datanodes and the blocks that each should have, and places new blocks. The Leader owns
// it, and any thread may call it.
//
// A datanode is told to delete a block only if the block has a tombstone, if the run that issued it
// is known never to have kept it, or if an operator has discarded it. It is not enough that no file
// has the block, since this NameNode's store may be an older copy.
//
// A datanode's orphans may belong to files of a newer copy of the store, which then also needs the
// blocks that the two copies share. Until a discard, such a datanode therefore deletes only blocks
// that this run issued. It also keeps its position, so that it can return to the newer copy.
class DatanodeManager {
 public:
  DatanodeManager(History& history, DatanodeManagerOptions options);

  // datanode_manager.cc: start-up, placement and queries.

  // Call it once, first. For a short grace period afterwards a lack of space is UNAVAILABLE, since
  // the datanodes may still be reconnecting.
  void Start(const ClusterRecords& stored, bool has_had_disk);

  absl::Status CheckRoom(PlacementConstraints constraints, uint64_t bytes);
  absl::StatusOr<Placement> Place(uint32_t length, PlacementConstraints constraints);

  // Frees a block that was allocated to a lease and never committed.
  void FreeUncommitted(const Placement& placement);

  // Whether one of the datanodes has been forgotten, or is a memory datanode that has left.
  bool MayHaveLostACopy(const Placement& placement);

  // Returns false if the datanode is unknown.
  bool Describe(DatanodeId id, Datanode& datanode);
  void DescribeAll(Usage& usage);

  // Whether the datanodes have had time to register, and the counts of blocks are up to date.
  bool HasSettled();

  // datanode_manager_registration.cc: the Registry service.

  absl::Status Register(ClientId connection, const RegisterRequest& request, NamespaceId ours);
  void Disconnect(ClientId connection);
  absl::Status HandleBlockReport(ClientId connection, const ReportBlocksRequest& report,
                                 ReportBlocksReply& reply);

  // The future completes when there is something to tell the datanode, or at `WakeHeartbeat`.
  absl::StatusOr<darpc::Future<>> HandleHeartbeat(ClientId connection,
                                                  const HeartbeatRequest& heartbeat);
  void WakeHeartbeat(ClientId connection);
  absl::Status FillHeartbeatReply(ClientId connection, HeartbeatReply& reply);
  absl::Status HandleRepairResult(ClientId connection, const RepairResult& result);

  // The Committer calls it once a change to the tree is durable. The datanodes of the change's new
  // blocks then get the position at once, so that they recognise a copy of the store that lacks it.
  void AnnounceCommit();

  // datanode_manager_blocks.cc: the blocks of files. A caller that passes a Node holds the tree's
  // lock.

  void AddBlock(const Placement& placement, const Node& file, uint64_t offset, uint64_t checksum);
  void UpdateReplicas(const Node& file);

  // The first step comes before the removal is stored, and the second when it is durable and no
  // reader needs the blocks.
  void BeginRemoval(const Node& file);
  void FinishRemoval(const Extents& extents);

  // Whether any of the file's blocks is on a disk datanode.
  bool HasBlockOnDisk(const Node& file);

  // These answer calls of namenode.proto.
  void Locate(const Node& file, uint64_t offset, const PeerInfo& reader, LocateReply& reply);
  void ScanBlocks(const Tree& tree, BlockId after, ScanBlocksReply& reply);
  void FindBlock(Replica replica, const PeerInfo& reader, FindBlockReply& reply);
  void ReportBadCopy(Replica replica);

  // These are as in the BlockMap and the Replicator.
  bool NeedsCommit();
  ClusterRecords TakeChanges();
  void OnChangesStored();
  bool RunRepairRound();

  // datanode_manager_operations.cc: an operator's calls of namenode.proto. `Retire` and `Forget`
  // must run in the Committer.

  absl::Status Discard(const DiscardRequest& request);
  absl::Status Retire(const RetireRequest& request);
  absl::Status Forget(const ForgetRequest& request);
  RebalanceReply Rebalance(BlockId after);

 private:
  using Record = DatanodeRecord;

  Record* Find(DatanodeId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Record* RecordOf(ClientId connection) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Describe(const Record& record, Datanode& datanode) const;
  static Amount Discardable(const Record& record);

  void Resolve(PlacementConstraints& constraints) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int CountHosts(StorageClass storage_class, const Record* without = nullptr) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int FewestCopies(const PlacementConstraints& constraints) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool AwaitsDatanodes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status NoRoomError(const PlacementConstraints& constraints) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void Detach(Record& record) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ForgetEndedMemoryDatanodes() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void MarkDiverged(Record& record, Divergence divergence) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OnUnknownBlock(Record& record, BlockId id, uint32_t bytes, ReportBlocksReply& reply)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OnFirstHeartbeat(Record& record) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool ShouldSendPosition(const Record& record) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Lowers the state of the datanode's copy to `state`, if it has a copy and is not repairing it.
  void Distrust(Record& record, BlockId id, Copy::State state)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  History& history_;
  const DatanodeManagerOptions options_;
  Instant started_;

  Mutex mutex_;
  DatanodeRecords records_ ABSL_GUARDED_BY(mutex_);
  BlockMap blocks_ ABSL_GUARDED_BY(mutex_);
  Replicator replicator_ ABSL_GUARDED_BY(mutex_);
  std::map<ClientId, DatanodeId> registered_ ABSL_GUARDED_BY(mutex_);
  absl::btree_set<DatanodeId> committing_ ABSL_GUARDED_BY(mutex_);
  bool has_changed_tree_ ABSL_GUARDED_BY(mutex_) = false;  // In this run.
  bool has_had_disk_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t placements_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace namenode
