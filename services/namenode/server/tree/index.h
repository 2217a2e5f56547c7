#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "services/namenode/server/tree/node.h"

namespace namenode {

// Owns nodes, and finds them by parent and name. That misses the cache less often than a search of
// the parent's B-tree.
class Index {
 public:
  class Scout;

  uint64_t size() const { return size_; }

  // Null if there is none.
  Node* Find(const Node& parent, std::string_view name) const;

  // A node's parent and name must not change while it is here.
  void Insert(std::unique_ptr<Node> node);
  std::unique_ptr<Node> Extract(const Node& node);

 private:
  struct Place {
    Place(const Node* directory, std::string_view entry);
    explicit Place(const Node& node) : Place(node.parent, View(node.name)) {}

    const Node* parent;
    std::string_view name;
    size_t hash;
  };

  // A key that matches nothing, and notes the first node with which the table compares it.
  struct Glance {
    size_t hash;
    mutable const Node* first = nullptr;
  };

  struct Hash {
    using is_transparent = void;
    size_t operator()(const Place& place) const { return place.hash; }
    size_t operator()(const Glance& glance) const { return glance.hash; }
    size_t operator()(const std::unique_ptr<Node>& node) const { return Place(*node).hash; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const std::unique_ptr<Node>& node, const Place& place) const {
      return node->parent == place.parent && View(node->name) == place.name;
    }
    bool operator()(const std::unique_ptr<Node>& node, const Glance& glance) const {
      if (glance.first == nullptr) glance.first = node.get();
      return false;
    }
    bool operator()(const std::unique_ptr<Node>& a, const std::unique_ptr<Node>& b) const {
      return a->parent == b->parent && a->name == b->name;
    }
  };

  // There are many tables, so that the growth of one holds nobody up.
  static constexpr int kShardBits = 10;
  using Shard = absl::flat_hash_set<std::unique_ptr<Node>, Hash, Equal>;
  static size_t ShardOf(const Place& place) {
    return place.hash >> (8 * sizeof place.hash - kShardBits);
  }

  std::vector<Shard> shards_{size_t{1} << kShardBits};
  uint64_t size_ = 0;
};

// Has the processor fetch what a `Find` will read, in two steps that do not wait for it: the place
// in the table as it is made, and the node in `Guess`. The Index must not change in between.
class Index::Scout {
 public:
  Scout(const Index& index, const Node& parent, std::string_view name);

  // The node that `Find` will compare first: nearly always the right one, if there is one.
  const Node* Guess() const;

 private:
  const Shard* shard_;
  size_t hash_;
};

}  // namespace namenode
