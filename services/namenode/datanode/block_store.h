#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "darpc/darpc.h"
#include "services/namenode/datanode.darpc.h"
#include "services/namenode/namenode.pb.h"
#include "services/namenode/protocol.h"

namespace namenode {

inline constexpr uint32_t kMaxStoredBytes = StoredBytes(kMaxBlockLength);

// A datanode's blocks. Clients use it as a service, on any number of cores. One other thread runs
// the errands of the NameNode, with the methods below, which may block.
class BlockStore : public DataNodeRpc::Service {
 public:
  DatanodeId id() const { return id_; }
  virtual StorageClass storage_class() const = 0;
  virtual darpc::ServerHooks hooks() = 0;

  // The namespace of the blocks that it must keep, or kNone if it may join any.
  virtual NamespaceId NamespaceToKeep() = 0;

  // From here on it serves that namespace alone. It fails if it has come to have blocks to keep.
  virtual absl::Status Join(NamespaceId namespace_id) = 0;

  // The next `kMaxBlocksListed`, counting those that are being written.
  virtual std::vector<BlockId> IdsAfter(BlockId after) = 0;

  // Returns those whose space can be used again, which are all unless `patience` runs out. For the
  // others, ask again.
  virtual std::vector<BlockId> Free(std::span<const BlockId> blocks, absl::Duration patience) = 0;

 protected:
  BlockStore(DatanodeId id, NamespaceId namespace_id) : namespace_id_(namespace_id), id_(id) {}

  // With `mutex_` held.
  template <typename Request>
  absl::Status CheckAddressee(const Request& request) const {
    return CheckAddressee(NamespaceId{request.namespace_id()}, DatanodeId{request.datanode_id()});
  }

  // Also guards the blocks, so that none comes in while the namespace changes. Cores take it, so
  // nothing slow happens under it.
  std::mutex mutex_;
  NamespaceId namespace_id_;

 private:
  absl::Status CheckAddressee(NamespaceId namespace_id, DatanodeId datanode) const;

  const DatanodeId id_;
};

// What both kinds of store do and say alike.

template <typename OrderedMap>
std::vector<BlockId> KeysAfter(const OrderedMap& blocks, BlockId after) {
  std::vector<BlockId> ids;
  for (auto next = blocks.upper_bound(after); next != blocks.end(); ++next) {
    ids.push_back(next->first);
    if (ids.size() == kMaxBlocksListed) break;
  }
  return ids;
}

absl::Status CheckNewBlock(BlockId block, uint64_t bytes);
absl::Status CheckCapacity(uint32_t bytes, uint64_t used, uint64_t capacity);
absl::Status NoSuchBlock(BlockId block);
absl::Status BlockExists(BlockId block);
absl::Status FreedWhileWritten(BlockId block);

}  // namespace namenode
