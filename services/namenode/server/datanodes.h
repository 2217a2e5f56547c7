#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string_view>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "darpc/darpc.h"
#include "services/namenode/namenode.pb.h"
#include "services/namenode/protocol.h"
#include "services/namenode/server/visitor.h"

namespace namenode {

// What a writer wants of the datanode for a block.
struct Wish {
  StorageClass storage_class = STORAGE_CLASS_ANY;
  std::string_view host = {};
  std::span<const uint64_t> avoid = {};
};

// The datanodes, and which blocks each should have. For any thread.
class Datanodes {
 public:
  explicit Datanodes(Clock clock) : clock_(std::move(clock)) {}

  // At the start, from the store: first the blocks, and then each datanode. False for one that has
  // no blocks, which is not kept.
  void RestoreBlock(DatanodeId datanode, BlockId block, uint32_t length);
  bool RestoreDatanode(const Datanode& datanode);

  // Then, once: for a moment from now, a lack of room may only mean that they are not back yet.
  void StartGathering() { started_ = clock_(); }

  // The calls of a datanode; namenode.proto explains them.

  absl::Status Register(ClientId connection, const Datanode& datanode);
  void Disconnect(ClientId connection);
  absl::Status FindGarbage(ClientId connection, const ReportBlocksRequest& report,
                           ReportBlocksReply& reply);

  // Takes a heartbeat. The future completes when there are blocks to free, or at `Wake`.
  absl::StatusOr<darpc::Future<>> Hear(ClientId connection, const HeartbeatRequest& heartbeat);
  void Wake(ClientId connection);
  void ListToFree(ClientId connection, HeartbeatReply& reply);

  // For writers and readers.

  absl::Status CheckRoom(StorageClass storage_class, uint64_t bytes);
  absl::StatusOr<DatanodeId> Place(BlockId block, uint32_t length, const Wish& wish);
  void Free(DatanodeId datanode, BlockId block, uint32_t length);

  // Of one that holds a block.
  bool MayHaveLostItsBlocks(DatanodeId datanode);

  BlockState StateOf(DatanodeId datanode, BlockId block);

  // False if it is not known.
  bool Describe(DatanodeId id, Datanode& datanode);
  void DescribeAll(Usage& usage);

 private:
  struct Record {
    uint64_t room() const { return info.capacity() - std::min(used, info.capacity()); }

    Datanode info;
    absl::btree_set<BlockId> held;
    absl::btree_map<BlockId, uint64_t> freeing;  // With their footprints.
    uint64_t used = 0;                           // By both.
    uint64_t being_freed = 0;
    uint64_t last_turn = 0;

    ClientId connection = ClientId::kNone;
    Instant last_heard;
    bool has_beaten = false;
    darpc::Promise<> wake;
  };

  Record* RecordOf(ClientId connection);
  bool IsLive(const Record& record) const;
  bool Suits(const Record& record, const Wish& wish) const;
  absl::Status NoRoom(const Wish& wish, uint64_t bytes) const;
  void Detach(Record& record);
  void Describe(const Record& record, Datanode& datanode) const;

  const Clock clock_;
  Instant started_;

  std::mutex mutex_;
  std::map<DatanodeId, Record> records_;
  std::map<ClientId, DatanodeId> registered_;
  uint64_t turns_ = 0;
};

}  // namespace namenode
