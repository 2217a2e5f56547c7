#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "services/namenode/server/tree/node.h"
#include "services/namenode/server/tree/node_index.h"

namespace namenode {

// Owns the nodes of a namespace, and finds them by parent and name. The Leader owns it, and
// guards it with a ShardedLock, called the tree's lock.
class Tree {
 public:
  explicit Tree(int64_t now_ns, uint64_t max_bytes = UINT64_MAX);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  Node& root() const { return *root_; }
  Node& trash() const { return *trash_; }

  // These count the root, and the nodes in the trash.
  uint64_t files() const { return file_index_.size(); }
  uint64_t directories() const { return directory_index_.size() - 1; }

  // Returns RESOURCE_EXHAUSTED once the nodes take `max_bytes` of memory. An operation that adds to
  // the Tree asks first. Loading does not, so a store opens whole however large it is.
  absl::Status CheckRoom() const;

  // These return null if `parent` has no such entry of that type.
  Node* FindDirectory(const Node& parent, std::string_view name) const {
    return directory_index_.Find(parent, name);
  }
  Node* FindFile(const Node& parent, std::string_view name) const {
    return file_index_.Find(parent, name);
  }

  // These prefetch for `FindDirectory` and `FindFile`.
  NodeIndex::Prefetcher PrefetchDirectory(const Node& parent, std::string_view name) const {
    return {directory_index_, parent, name};
  }
  NodeIndex::Prefetcher PrefetchFile(const Node& parent, std::string_view name) const {
    return {file_index_, parent, name};
  }

  // `parent` must not have an entry with the node's name.
  Node& Link(std::unique_ptr<Node> node, Node& parent);

  // Descendants stay in the Tree, so a directory must be empty or be linked again.
  std::unique_ptr<Node> Unlink(Node& node);

  // Exchanges the file's extents from index `start` on with `tail`. The file must be linked.
  void SwapExtentsFrom(Node& file, size_t start, Extents& tail);

 private:
  NodeIndex& IndexFor(const Node& node) {
    return node.is_directory() ? directory_index_ : file_index_;
  }
  Node& AddToTop(NodeId id, std::string_view name, int64_t now_ns);

  // Directories have their own index, so that the few that most paths go through stay in the cache.
  NodeIndex directory_index_;
  NodeIndex file_index_;
  const uint64_t max_bytes_;
  uint64_t bytes_ = 0;
  Node top_ = {.content = Node::Entries()};
  Node* const root_;
  Node* const trash_;
};

}  // namespace namenode
