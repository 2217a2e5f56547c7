#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>

#include "darpc/darpc.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/proto/namenode.pb.h"
#include "services/namenode/server/block_account.h"
#include "services/namenode/server/orphans.h"
#include "services/namenode/server/store/history.h"
#include "services/namenode/server/visitor.h"

namespace namenode {

// What a writer wants of the datanode for a block.
struct Wish {
  StorageClass storage_class = STORAGE_CLASS_ANY;
  std::string_view host = {};
  std::span<const uint64_t> avoid = {};
};

// A new block, and where it goes.
struct Placement {
  Replica replica;
  StorageClass storage_class;
};

// The datanodes, and which blocks each should have. For any thread.
//
// A datanode is told to delete a block only on proof: the block has a tombstone, this very run has
// issued it and let it go, or an operator has discarded it. That no file has the block is no proof,
// since this NameNode's store may be an older copy.
class Datanodes {
 public:
  Datanodes(History& history, Clock clock, darpc::LogSink log)
      : history_(history), clock_(std::move(clock)), log_(std::move(log)) {}

  // At the start, from the store: datanodes.cc.

  // First the blocks and tombstones, and then each datanode. False for a datanode that has neither,
  // which is not kept.
  void RestoreBlock(Replica replica, uint32_t length);
  void RestoreTombstone(Replica replica, Tombstone tombstone);
  bool RestoreDatanode(const Datanode& datanode);

  // Then, once. `queue` is null without a store. For a moment from now, a lack of room may only
  // mean that the datanodes are not back yet.
  void Start(TombstoneQueue* queue, bool has_had_disk);

  // The calls of a datanode and of its operator, as in namenode.proto: datanodes_registration.cc.

  absl::Status Register(ClientId connection, const RegisterRequest& request, NamespaceId ours);
  void Disconnect(ClientId connection);
  absl::Status TakeReport(ClientId connection, const ReportBlocksRequest& report,
                          ReportBlocksReply& reply);

  // Takes a heartbeat. The future completes when there is news for the datanode, or at `Wake`.
  absl::StatusOr<darpc::Future<>> Hear(ClientId connection, const HeartbeatRequest& heartbeat);
  void Wake(ClientId connection);
  absl::Status Answer(ClientId connection, HeartbeatReply& reply);

  absl::Status Discard(const DiscardRequest& request);

  // For writers and readers: datanodes.cc.

  absl::Status CheckRoom(StorageClass storage_class, uint64_t bytes);
  absl::StatusOr<Placement> Place(uint32_t length, Wish wish);

  // For a block that a file had. The store has written its tombstone with the removal.
  void FreeRemoved(Replica replica, uint32_t length);

  // For a block that only a lease had.
  void FreeUncommitted(Replica replica, uint32_t length);

  // Of one that holds a block.
  bool MayHaveLostItsBlocks(DatanodeId datanode);
  StorageClass ClassOf(DatanodeId datanode);

  BlockState StateOf(Replica replica);

  // False if it is not known.
  bool Describe(DatanodeId id, Datanode& datanode);
  void DescribeAll(Usage& usage);

 private:
  // What ends with a datanode's connection.
  struct Registration {
    ClientId connection = ClientId::kNone;
    bool has_beaten = false;  // So it has reported all of its blocks.
    Divergence divergence = DIVERGENCE_NONE;
    Orphans orphans = {};
    darpc::Promise<> wake = {};
  };

  struct Record {
    DatanodeId id() const { return DatanodeId{info.id()}; }
    bool is_connected() const { return registration.connection != ClientId::kNone; }
    bool has_diverged() const { return registration.divergence != DIVERGENCE_NONE; }
    bool is_listed() const { return is_connected() || account.holds_blocks(); }
    uint64_t used() const { return account.bytes() + registration.orphans.bytes(); }
    uint64_t room() const { return info.capacity() - std::min(used(), info.capacity()); }

    bool has_blocks_to_free() const {
      return !registration.orphans.discarded().empty() ||
             (!has_diverged() && !account.tombstones().empty());
    }

    // What `Discard` would delete.
    Amount Discardable() const;

    Datanode info;
    BlockAccount account;
    Registration registration;
    Instant last_heard;
    uint64_t last_turn = 0;
  };

  // All of these need `mutex_`.

  Record& RestoredRecord(DatanodeId id);
  Record* RecordOf(ClientId connection);
  bool IsSilent(const Record& record) const;
  bool IsLive(const Record& record) const;
  void Detach(Record& record);
  void ForgetEndedMemoryDatanodes();
  void Diverge(Record& record, Divergence divergence);
  void EraseTombstone(Record& record, BlockId block);

  StorageClass Resolve(StorageClass storage_class) const;
  bool Suits(const Record& record, const Wish& wish) const;
  absl::Status NoRoom(const Wish& wish) const;
  void Free(Replica replica, Tombstone tombstone);
  void Describe(const Record& record, Datanode& datanode) const;

  History& history_;
  const Clock clock_;
  const darpc::LogSink log_;
  TombstoneQueue* queue_ = nullptr;
  Instant started_;

  std::mutex mutex_;
  std::map<DatanodeId, Record> records_;
  std::map<ClientId, DatanodeId> registered_;
  bool has_had_disk_ = false;
  uint64_t turns_ = 0;
};

}  // namespace namenode
