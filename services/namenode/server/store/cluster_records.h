// What the store keeps about datanodes and blocks, in the form in which it exchanges that with the
// DatanodeManager.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/server/tree/node.h"

namespace namenode {

using DatanodeIds = absl::InlinedVector<DatanodeId, 3>;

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

struct BlockRecord {
  const Node* file = nullptr;
  uint64_t offset = 0;
  uint32_t length = 0;
  uint64_t checksum = 0;
  DatanodeIds datanodes = {};
};

// Records that have been read, or are to be written. An empty value erases its record.
struct ClusterRecords {
  template <typename Key, typename Value>
  using List = std::vector<std::pair<Key, std::optional<Value>>>;

  bool empty() const { return datanodes.empty() && blocks.empty() && tombstones.empty(); }

  List<DatanodeId, Datanode> datanodes;
  List<BlockId, BlockRecord> blocks;
  List<Replica, Tombstone> tombstones;
};

}  // namespace namenode
