#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "darpc/darpc.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/proto/datanode.darpc.h"
#include "services/namenode/proto/namenode.pb.h"

namespace namenode {

inline constexpr uint32_t kMaxStoredBytes = StoredBytes(kMaxBlockLength);

struct StoredBlock {
  BlockId id;
  uint32_t bytes;
};

// A datanode's blocks. Clients use it as a service, on any number of cores. One other thread runs
// the errands of the NameNode, with the methods below, which may block.
class BlockStore : public DataNodeRpc::Service {
 public:
  DatanodeId id() const { return id_; }
  virtual StorageClass storage_class() const = 0;
  virtual darpc::ServerHooks hooks() = 0;

  // The namespace of the blocks that it must keep, or kNone if it has none.
  NamespaceId NamespaceToKeep();

  // From here on it serves that namespace alone. It fails if it has blocks of another.
  absl::Status Join(NamespaceId namespace_id);

  // The last position that was saved. It lasts as long as the blocks do.
  Position position() const { return position_; }
  absl::Status SavePosition(Position position);

  // The next `kMaxBlocksListed`, counting those that are being written.
  virtual std::vector<StoredBlock> BlocksAfter(BlockId after) = 0;

  // Returns those that are gone for good and whose space can be used again, which are all unless
  // `patience` runs out. For the others, ask again. `deleted` hears once of each block that it had.
  using OnDeleted = absl::FunctionRef<void(StoredBlock block)>;
  virtual std::vector<BlockId> Free(std::span<const BlockId> blocks, absl::Duration patience,
                                    OnDeleted deleted) = 0;

 protected:
  BlockStore(DatanodeId id, NamespaceId namespace_id, Position position)
      : namespace_id_(namespace_id), id_(id), position_(position) {}

  // Makes both survive a restart, if the blocks do.
  virtual absl::Status Save(NamespaceId namespace_id, Position position) = 0;

  // With `mutex_` held.
  virtual bool empty() const = 0;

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
  Position position_;
};

// What both kinds of store do and say alike.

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
