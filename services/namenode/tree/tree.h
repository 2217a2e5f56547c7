#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "services/namenode/tree/node.h"

namespace namenode {

// Owns the nodes of a namespace, and finds them by parent and name. It has no lock of its own.
class Tree {
 public:
  explicit Tree(int64_t now_ns);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  Node& root() const { return *root_; }
  Node& trash() const { return *trash_; }

  // They count the root, and what is in the trash.
  uint64_t files() const { return files_; }
  uint64_t directories() const { return directories_ - 1; }

  // Null if there is none.
  Node* Find(const Node& parent, std::string_view name) const;

  // The node's name must be free in `parent`.
  Node& Link(std::unique_ptr<Node> node, Node& parent);

  // What is below it stays in the Tree, so a directory must be empty or be linked again.
  std::unique_ptr<Node> Unlink(Node& node);

 private:
  struct Place {
    // NOLINTNEXTLINE(google-explicit-constructor): a node is found by its place.
    Place(const std::unique_ptr<Node>& node) : Place(node->parent, View(node->name)) {}
    Place(const Node* directory, std::string_view entry) : parent(directory), name(entry) {}

    const Node* parent;
    std::string_view name;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const Place& place) const;
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Place& a, const Place& b) const {
      return a.parent == b.parent && a.name == b.name;
    }
  };

  // A lookup in a table misses the cache less often than one in a directory's B-tree. There are
  // many tables, so that the growth of one holds nobody up.
  static constexpr int kShardBits = 12;
  using Shard = absl::flat_hash_set<std::unique_ptr<Node>, Hash, Equal>;
  static size_t ShardOf(size_t hash) { return hash >> (8 * sizeof hash - kShardBits); }

  Node& AddToTop(NodeId id, std::string_view name, int64_t now_ns);

  std::vector<Shard> shards_{size_t{1} << kShardBits};
  uint64_t files_ = 0;
  uint64_t directories_ = 0;
  Node top_ = {.content = Node::Entries()};
  Node* const root_;
  Node* const trash_;
};

}  // namespace namenode
