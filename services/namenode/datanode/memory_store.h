#pragma once

#include <cstdint>
#include <memory>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "services/namenode/datanode/arena.h"
#include "services/namenode/datanode/block_store.h"
#include "services/namenode/datanode/capacity_tracker.h"

namespace namenode {

// A BlockStore that keeps blocks in registered memory, which clients read and write through grants.
//
// Freeing a block only drops its grants and its Buffer. darpc keeps a copy of the Buffer for as
// long as a client could touch the bytes, and the last copy returns them to the Arena and the
// CapacityTracker.
class MemoryStore final : public BlockStore {
 public:
  static absl::StatusOr<std::unique_ptr<BlockStore>> Open(uint64_t capacity, size_t max_grants);

  absl::Status BeginWrite(darpc::Context& context, const BeginWriteRequest& request,
                          BlockGrant& reply) override;
  absl::Status Seal(darpc::Context& context, const BlockName& name, DataNodeDone& reply) override;
  absl::Status BeginRead(darpc::Context& context, const BlockName& name,
                         BlockGrant& reply) override;
  absl::Status Release(darpc::Context& context, const ReleaseRequest& request,
                       DataNodeDone& reply) override;
  absl::Status ListBlocks(darpc::Context& context, const ListBlocksRequest& request,
                          ListBlocksReply& reply) override;

  StorageClass storage_class() const override { return STORAGE_CLASS_MEMORY; }
  darpc::ServerHooks hooks() override;
  std::vector<StoredBlock> BlocksAfter(BlockId after) override;
  std::vector<BlockId> Free(std::span<const BlockId> blocks, absl::Duration timeout,
                            OnDeleted deleted) override;
  size_t block_count() override;
  absl::StatusOr<darpc::Buffer> Load(BlockId id) override;
  absl::Status Install(BlockId id, const darpc::Buffer& stored) override;

 private:
  enum class ConnectionId : uint64_t {};

  struct Block {
    enum class State { kPreparing, kWriting, kSealed, kFreed };

    BlockId id = BlockId::kNone;
    State state = State::kPreparing;
    uint32_t bytes = 0;
    CapacityTracker::Reservation reservation = {};
    darpc::Buffer data = {};
    // Only the writer has a grant until the block is sealed.
    absl::flat_hash_map<ConnectionId, darpc::Grant> grants = {};
  };

  MemoryStore(uint64_t capacity, size_t max_grants, darpc::WorkerPool zeroers,
              darpc::WorkerPool compactor);

  absl::Status Save(NamespaceId /*namespace_id*/, Position /*position*/) override {
    return absl::OkStatus();
  }
  bool empty() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return blocks_.empty(); }

  // The steps of a write.
  absl::StatusOr<std::shared_ptr<Block>> ReserveBlock(ConnectionId writer,
                                                      const BeginWriteRequest& request);
  darpc::Task<darpc::Buffer> AllocateZeroed(BlockId id, uint32_t bytes);
  absl::Status GrantWriteAccess(darpc::Connection& writer, Block& block, const darpc::Buffer& zeros,
                                BlockGrant& reply);

  // These run on `compactor_`.
  absl::StatusOr<darpc::Buffer> CompactAndAllocate(BlockId id, uint32_t bytes);
  void Relocate(const Arena::Allocation& allocation);

  void OnClose(ConnectionId connection);

  std::shared_ptr<Block> Find(BlockId id) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CheckQuota(ConnectionId connection) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EndGrant(Block& block, ConnectionId connection) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Discard(BlockId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const size_t max_grants_;
  const std::shared_ptr<CapacityTracker> capacity_;
  const std::shared_ptr<Arena> arena_;

  absl::btree_map<BlockId, std::shared_ptr<Block>> blocks_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<ConnectionId, absl::flat_hash_set<BlockId>> granted_ ABSL_GUARDED_BY(mutex_);

  darpc::WorkerPool zeroers_;
  darpc::WorkerPool compactor_;  // Has a single thread.
};

}  // namespace namenode
