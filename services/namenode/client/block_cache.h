#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/client/datanode_channel.h"
#include "services/namenode/common/mutex.h"

namespace namenode::internal {

// What a reader needs in order to fetch one block.
struct BlockSource {
  std::shared_ptr<const Datanode> datanode;
  absl::StatusOr<std::shared_ptr<DatanodeChannel>> peer;
  std::shared_ptr<const DatanodeChannel::GrantRef> grant_ref = {};  // Only a memory block has one.

  // The first read fills these in.
  std::optional<darpc::Region> region = {};  // Only a memory block has one.
  darpc::Buffer table = {};                  // Verified against the NameNode's checksum.
};

// An LRU cache of BlockSources, keyed by the block's index in the file. The BlockReader owns it,
// and any thread may call it.
class BlockCache {
 public:
  explicit BlockCache(size_t capacity) : capacity_(capacity) {}

  std::optional<BlockSource> Find(int index);
  void Put(int index, BlockSource source);
  void Forget(int index);

 private:
  using Entries = std::list<std::pair<int, BlockSource>>;

  // A BlockSource must be destroyed outside the lock, since releasing its grant makes a call.
  void MoveOut(int index, Entries& leaving) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const size_t capacity_;
  Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);  // The most recently used entry is first.
  absl::flat_hash_map<int, Entries::iterator> positions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode::internal
