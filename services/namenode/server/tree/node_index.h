#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "services/namenode/server/tree/huge_pages.h"
#include "services/namenode/server/tree/node.h"

namespace namenode {

// A hash table that owns nodes and finds them by parent and name, with fewer cache misses than a
// search of the parent's B-tree. The Tree owns it, and the tree's lock guards it.
class NodeIndex {
 public:
  class Prefetcher;

  uint64_t size() const { return size_; }

  // Returns null if there is no such node.
  Node* Find(const Node& parent, std::string_view name) const;

  // A node's parent and name must not change while it is in the index.
  void Insert(std::unique_ptr<Node> node);
  std::unique_ptr<Node> Extract(const Node& node);

 private:
  struct Key {
    Key(const Node* directory, std::string_view entry);
    explicit Key(const Node& node) : Key(node.parent, View(node.name)) {}

    const Node* parent;
    std::string_view name;
    size_t hash;
  };

  // A key that matches nothing, and records the first node that the table compares it with.
  struct ProbeKey {
    size_t hash;
    mutable const Node* first = nullptr;
  };

  struct Hash {
    using is_transparent = void;
    size_t operator()(const Key& key) const { return key.hash; }
    size_t operator()(const ProbeKey& probe) const { return probe.hash; }
    size_t operator()(const std::unique_ptr<Node>& node) const { return Key(*node).hash; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const std::unique_ptr<Node>& node, const Key& key) const {
      return node->parent == key.parent && View(node->name) == key.name;
    }
    bool operator()(const std::unique_ptr<Node>& node, const ProbeKey& probe) const {
      if (probe.first == nullptr) probe.first = node.get();
      return false;
    }
    bool operator()(const std::unique_ptr<Node>& a, const std::unique_ptr<Node>& b) const {
      return a->parent == b->parent && a->name == b->name;
    }
  };

  // The index is sharded, so that no rehash causes a long pause.
  static constexpr int kShardBits = 10;
  using Shard = absl::flat_hash_set<std::unique_ptr<Node>, Hash, Equal,
                                    std::pmr::polymorphic_allocator<std::unique_ptr<Node>>>;
  static size_t ShardOf(const Key& key) { return key.hash >> (8 * sizeof key.hash - kShardBits); }

  // A shard frees a table only when it doubles, so less than half of this memory is ever unused.
  std::pmr::monotonic_buffer_resource memory_{HugePages()};
  std::pmr::vector<Shard> shards_{size_t{1} << kShardBits, &memory_};
  uint64_t size_ = 0;
};

// Prefetches what a `Find` will read, in two steps that do not wait for memory: the constructor
// prefetches the table's slot, and `Predict` the node. The index must not change in between.
class NodeIndex::Prefetcher {
 public:
  Prefetcher(const NodeIndex& index, const Node& parent, std::string_view name);

  // Returns the node that `Find` will compare first. If the entry exists, this is nearly always it.
  const Node* Predict() const;

 private:
  const Shard* shard_;
  size_t hash_;
};

}  // namespace namenode
