#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/functional/function_ref.h"
#include "darpc/darpc.h"
#include "darpc/namenode/datanode.darpc.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

inline constexpr uint32_t kMaxStoredBytes = StoredBytes(kMaxBlockLength);

struct StoredBlock {
  BlockId id;
  uint32_t bytes;
};

// Stores a datanode's blocks. The DataNode owns it. Clients call it as a service on any core. The
// methods below may block, and only the Membership's thread calls them unless they say otherwise.
class BlockStore : public DataNodeRpc::Service {
 public:
  DatanodeId id() const { return id_; }
  virtual StorageClass storage_class() const = 0;
  virtual darpc::ServerHooks hooks() = 0;

  // Returns the namespace of the stored blocks, or kNone if there are no blocks.
  NamespaceId NamespaceOfBlocks();

  // Makes the store serve only this namespace. Fails if it has blocks of another namespace.
  absl::Status Join(NamespaceId namespace_id);

  // Returns the last saved position, which lasts as long as the blocks do.
  Position position() const { return position_; }
  absl::Status SavePosition(Position position);

  // Returns an error if the storage as a whole has failed, as a dead or emptied disk has.
  virtual absl::Status CheckStorage() { return absl::OkStatus(); }

  // Returns up to `kMaxBlocksListed` blocks, including those that are being written.
  virtual std::vector<StoredBlock> BlocksAfter(BlockId after) = 0;

  // Deletes blocks, and returns those that are durably gone and whose space can be reused. If
  // `timeout` passes first, the caller must ask again for the rest. `deleted` is called once for
  // each block that the store had.
  using OnDeleted = absl::FunctionRef<void(StoredBlock block)>;
  virtual std::vector<BlockId> Free(std::span<const BlockId> blocks, absl::Duration timeout,
                                    OnDeleted deleted) = 0;

  // Any thread may call the rest, and `BlocksAfter`.

  virtual size_t block_count() = 0;

  // Returns a block as it is stored, with its table. A missing block gives NOT_FOUND, and one that
  // cannot be read DATA_LOSS.
  virtual absl::StatusOr<darpc::Buffer> Load(BlockId id) = 0;

  // Stores a block in place of any present copy. `Free` must not be working on the same block.
  virtual absl::Status Install(BlockId id, const darpc::Buffer& stored) = 0;

  // The store remembers which blocks are damaged or missing, until they are found good or freed.
  void SetBad(BlockId id, bool is_bad);

  // Returns up to `kMaxBlocksListed` of them.
  std::vector<BlockId> BadBlocks();

 protected:
  BlockStore(DatanodeId id, NamespaceId namespace_id, Position position)
      : namespace_id_(namespace_id), id_(id), position_(position) {}

  // Makes both values survive a restart, if the blocks do.
  virtual absl::Status Save(NamespaceId namespace_id, Position position) = 0;

  virtual bool empty() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;

  // Checks that a request names this datanode and its namespace.
  template <typename Request>
  absl::Status CheckTarget(const Request& request) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return CheckTarget(NamespaceId{request.namespace_id()}, DatanodeId{request.datanode_id()});
  }

  // The mutex also guards the blocks, so that none is added while the namespace changes. Server
  // cores take it, so nothing slow may run under it.
  Mutex mutex_;
  NamespaceId namespace_id_ ABSL_GUARDED_BY(mutex_);

 private:
  absl::Status CheckTarget(NamespaceId namespace_id, DatanodeId datanode) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const DatanodeId id_;
  Position position_;
  absl::btree_set<BlockId> bad_ ABSL_GUARDED_BY(mutex_);
};

// Helpers that MemoryStore and DiskStore share.

// `bytes_of` gives the size of a value of the map.
template <typename OrderedMap, typename BytesOf>
std::vector<StoredBlock> PageAfter(const OrderedMap& blocks, BlockId after, BytesOf bytes_of) {
  std::vector<StoredBlock> page;
  for (auto next = blocks.upper_bound(after);
       next != blocks.end() && page.size() < kMaxBlocksListed; ++next) {
    page.push_back({next->first, bytes_of(next->second)});
  }
  return page;
}

absl::Status CheckNewBlock(BlockId block, uint64_t bytes);
absl::Status CheckCapacity(uint32_t bytes, uint64_t used, uint64_t capacity);
absl::Status NoSuchBlock(BlockId block);
absl::Status BlockExists(BlockId block);
absl::Status FreedWhileWritten(BlockId block);

}  // namespace namenode
