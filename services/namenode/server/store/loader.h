#pragma once

#include <memory>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "services/namenode/server/store/cluster_records.h"
#include "services/namenode/server/store/history.h"
#include "services/namenode/server/store/store.pb.h"
#include "services/namenode/server/tree/tree.h"

namespace namenode {

// Fills a new Tree, History and ClusterRecords from a store's records, which must come by rising
// key. After an error they may only be destroyed. The Store uses it on the thread that opens it.
class Loader {
 public:
  Loader(Tree& tree, History& history, ClusterRecords& cluster);

  absl::Status Add(std::string_view key, std::string_view value);

  // Checks that the tree has `nodes` nodes, that all are reachable, and that each block has a file.
  absl::Status Finish(uint64_t nodes);

 private:
  struct Directory {
    Node* node = nullptr;
    std::unique_ptr<Node> unlinked;  // Owns the directory while only its entries have been read.
  };

  // These are indexes into the list of blocks.
  using BlockIndexes = absl::InlinedVector<size_t, 1>;

  // Each takes its key without the prefix.
  absl::Status AddBlock(std::string_view key, std::string_view value);
  absl::Status AddDatanode(std::string_view value);
  absl::Status AddNode(std::string_view key, std::string_view value);
  absl::Status AddRun(std::string_view key, std::string_view value);
  absl::Status AddTombstone(std::string_view key, std::string_view value);

  Directory& DirectoryFor(NodeId id);

  // These work on the file that is in `node_`.
  void ConvertOldExtents();
  absl::Status AttachBlocks(Node& file);

  Tree& tree_;
  History& history_;
  ClusterRecords& cluster_;
  absl::flat_hash_map<NodeId, Directory> directories_;
  absl::flat_hash_map<NodeId, BlockIndexes> unattached_;  // By file.

  // These are reused for each record.
  stored::Node node_;
  stored::Block block_;
};

}  // namespace namenode
