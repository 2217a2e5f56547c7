// The encoding of a namespace as RocksDB keys and values.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "services/namenode/server/store/history.h"
#include "services/namenode/server/store/store.pb.h"
#include "services/namenode/server/store/tombstones.h"
#include "services/namenode/server/tree/tree.h"

namespace namenode {

inline constexpr int kStoreFormat = 2;

inline constexpr std::string_view kFormatKey = "format";
inline constexpr std::string_view kHeaderKey = "header";
inline constexpr std::string_view kCommitMarkerPrefix = "last-commit";
inline constexpr std::string_view kDatanodePrefix = "d";
inline constexpr std::string_view kNodePrefix = "n";
inline constexpr std::string_view kRunPrefix = "r";
inline constexpr std::string_view kTombstonePrefix = "t";
inline constexpr size_t kIdBytes = sizeof(uint64_t);

// Each commit writes its marker and deletes the previous marker. RocksDB silently reads past a gap
// in its logs, but the marker from before the gap then remains and reveals it.
std::string CommitMarkerKey(uint64_t commit);
absl::Status CheckCommitMarker(std::string_view key, uint64_t last_commit);

std::string DatanodeKey(DatanodeId id);
std::string NodeKey(NodeId parent, std::string_view name);
std::string NodeValue(const Node& node);

std::string RunKey(uint64_t first_commit);
std::string RunValue(RunId run);
absl::Status RestoreRun(std::string_view key, std::string_view value, History& history);

std::string TombstoneKey(Replica replica);
std::string TombstoneValue(Tombstone tombstone);
absl::StatusOr<std::pair<Replica, Tombstone>> ParseTombstone(std::string_view key,
                                                             std::string_view value);

// Fills a new Tree from the records of its nodes, in any order. After an error the Tree may only be
// destroyed. The Store uses it on the thread that opens the store.
class TreeLoader {
 public:
  explicit TreeLoader(Tree& tree);

  absl::Status Add(std::string_view key, std::string_view value);

  // Checks that the tree has `nodes` nodes, and that all are reachable.
  absl::Status Finish(uint64_t nodes);

 private:
  struct Directory {
    Node* node = nullptr;
    std::unique_ptr<Node> unlinked;  // Owns the directory while only its entries have been read.
  };

  Directory& DirectoryFor(NodeId id);

  Tree& tree_;
  absl::flat_hash_map<NodeId, Directory> directories_;
  stored::Node record_;
};

}  // namespace namenode
