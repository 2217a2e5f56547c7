#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "darpc/darpc.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/proto/namenode.pb.h"
#include "services/namenode/server/block_inventory.h"
#include "services/namenode/server/clock.h"
#include "services/namenode/server/orphans.h"
#include "services/namenode/server/peer_info.h"
#include "services/namenode/server/store/history.h"

namespace namenode {

// A writer's constraints on the datanode that gets a new block.
struct PlacementConstraints {
  StorageClass storage_class = STORAGE_CLASS_ANY;
  std::string_view host = {};
  std::span<const uint64_t> avoid = {};
};

// A new block, and the datanode that it was placed on.
struct Placement {
  Replica replica;
  StorageClass storage_class;
};

// Tracks the datanodes and the blocks that each should have, and places new blocks. The NameNode
// owns it, and any thread may call it.
//
// A datanode is told to delete a block only if the block has a tombstone, if this run issued and
// then released it, or if an operator has discarded it. It is not enough that no file has the
// block, since this NameNode's store may be an older copy.
//
// A datanode's orphans may belong to files of a newer copy of the store, which then also needs the
// blocks that the two copies share. Until a discard, such a datanode therefore deletes only blocks
// that this run issued. It also keeps its position, so that it can return to the newer copy.
class DatanodeManager {
 public:
  DatanodeManager(History& history, Clock clock, darpc::LogSink log)
      : history_(history), clock_(std::move(clock)), log_(std::move(log)) {}

  // Start-up from the store. Restore the blocks and tombstones first, and then each datanode.
  // `RestoreDatanode` drops a datanode that has neither, and returns false.
  void RestoreBlock(Replica replica, uint32_t length);
  void RestoreTombstone(Replica replica, Tombstone tombstone);
  bool RestoreDatanode(const Datanode& datanode);

  // Call it once, after restoring. `queue` is null without a store. For a short grace period
  // afterwards a lack of space is UNAVAILABLE, since the datanodes may still be reconnecting.
  void Start(TombstoneQueue* queue, bool has_had_disk);

  // These implement the Registry service and Discard of namenode.proto.

  absl::Status Register(ClientId connection, const RegisterRequest& request, NamespaceId ours);
  void Disconnect(ClientId connection);
  absl::Status HandleBlockReport(ClientId connection, const ReportBlocksRequest& report,
                                 ReportBlocksReply& reply);

  // The future completes when there is something to tell the datanode, or at `WakeHeartbeat`.
  absl::StatusOr<darpc::Future<>> HandleHeartbeat(ClientId connection,
                                                  const HeartbeatRequest& heartbeat);
  void WakeHeartbeat(ClientId connection);
  absl::Status FillHeartbeatReply(ClientId connection, HeartbeatReply& reply);

  absl::Status Discard(const DiscardRequest& request);

  // These serve writers and readers.

  absl::Status CheckRoom(StorageClass storage_class, uint64_t bytes);
  absl::StatusOr<Placement> Place(uint32_t length, PlacementConstraints constraints);

  // The Committer's thread calls `NoteCommitting` for each block that joins a file, and
  // `AnnounceCommit` once any change to the tree is durable. The blocks' datanodes then get the new
  // position at once, so that they recognise a copy of the store that lacks the commit.
  void NoteCommitting(DatanodeId datanode);
  void AnnounceCommit();

  // Frees a block of a removed file. The store has already written its tombstone.
  void FreeRemoved(Replica replica, uint32_t length);

  // Frees a block that was allocated to a lease and never committed.
  void FreeUncommitted(Replica replica, uint32_t length);

  // These two require a datanode that holds at least one block.
  bool MayHaveLostItsBlocks(DatanodeId datanode);
  StorageClass ClassOf(DatanodeId datanode);

  BlockState StateOf(Replica replica);

  // Returns false if the datanode is unknown.
  bool Describe(DatanodeId id, Datanode& datanode);
  void DescribeAll(Usage& usage);

 private:
  // The state that is dropped when a datanode's connection closes.
  struct Registration {
    ClientId connection = ClientId::kNone;
    bool has_sent_heartbeat = false;  // If so, it has reported all of its blocks.
    // It has no position, and so would go back to a NameNode of format 1, or an operator has told
    // it to accept this history.
    bool needs_position = false;
    bool has_commit_to_hear = false;
    Divergence divergence = DIVERGENCE_NONE;
    Orphans orphans = {};
    darpc::Promise<> wake = {};
  };

  struct Record {
    DatanodeId id() const { return DatanodeId{info.id()}; }
    bool is_connected() const { return registration.connection != ClientId::kNone; }
    bool has_diverged() const { return registration.divergence != DIVERGENCE_NONE; }
    bool is_listed() const { return is_connected() || inventory.holds_blocks(); }
    uint64_t used() const { return inventory.bytes() + registration.orphans.bytes(); }
    uint64_t room() const { return info.capacity() - std::min(used(), info.capacity()); }

    bool has_orphans() const { return registration.orphans.kept_blocks() > 0; }

    bool has_blocks_to_free() const {
      if (!registration.orphans.discarded().empty()) return true;
      if (has_diverged()) return false;
      return !inventory.of_this_run().blocks.empty() ||
             (!has_orphans() && !inventory.of_earlier_runs().blocks.empty());
    }

    // Returns what `Discard` would delete.
    Amount Discardable() const;

    Datanode info;
    BlockInventory inventory;
    Registration registration;
    Instant last_contact;
    uint64_t last_placement = 0;
  };

  Record& RestoredRecord(DatanodeId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Record* RecordOf(ClientId connection) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasTimedOut(const Record& record) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsLive(const Record& record) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Detach(Record& record) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool ShouldSendPosition(const Record& record) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ForgetEndedMemoryDatanodes() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void MarkDiverged(Record& record, Divergence divergence) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EraseTombstone(Record& record, BlockId block) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  StorageClass ResolveClass(StorageClass storage_class) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsEligible(const Record& record, const PlacementConstraints& constraints) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status NoRoomError(const PlacementConstraints& constraints) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Free(Replica replica, Tombstone tombstone) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Describe(const Record& record, Datanode& datanode) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  History& history_;
  const Clock clock_;
  const darpc::LogSink log_;
  TombstoneQueue* queue_ = nullptr;
  Instant started_;

  Mutex mutex_;
  std::map<DatanodeId, Record> records_ ABSL_GUARDED_BY(mutex_);
  std::map<ClientId, DatanodeId> registered_ ABSL_GUARDED_BY(mutex_);
  std::vector<DatanodeId> committing_ ABSL_GUARDED_BY(mutex_);
  bool has_changed_tree_ ABSL_GUARDED_BY(mutex_) = false;  // In this run.
  bool has_had_disk_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t placements_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace namenode
