#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/btree_map.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/proto/namenode.pb.h"

namespace namenode {

// A block on one datanode.
struct Replica {
  auto operator<=>(const Replica&) const = default;

  DatanodeId datanode;
  BlockId block;
};

// The proof that a replica is garbage. It is kept until the datanode has deleted the block.
struct Tombstone {
  uint32_t length;
  FreeCause cause;
};

// Queues changes to the stored tombstones until the store's next commit. No call waits for them: if
// a crash loses them, a block is kept as an orphan or is freed twice. The Store owns it, and any
// thread may call it.
class TombstoneQueue {
 public:
  // An empty value erases the replica's tombstone.
  using Changes = absl::btree_map<Replica, std::optional<Tombstone>>;

  void Add(Replica replica, Tombstone tombstone) {
    const MutexLock lock(mutex_);
    changes_[replica] = tombstone;
  }

  void Erase(Replica replica) {
    const MutexLock lock(mutex_);
    const bool was_never_stored = changes_.erase(replica) > 0;
    if (!was_never_stored) changes_[replica] = std::nullopt;
  }

  Changes Take() {
    const MutexLock lock(mutex_);
    return std::exchange(changes_, {});
  }

 private:
  Mutex mutex_;
  Changes changes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode
