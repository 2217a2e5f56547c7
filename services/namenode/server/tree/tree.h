#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "services/namenode/server/tree/index.h"
#include "services/namenode/server/tree/node.h"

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
  uint64_t files() const { return file_index_.size(); }
  uint64_t directories() const { return directory_index_.size() - 1; }

  // Null if there is none of that kind.
  Node* FindDirectory(const Node& parent, std::string_view name) const {
    return directory_index_.Find(parent, name);
  }
  Node* FindFile(const Node& parent, std::string_view name) const {
    return file_index_.Find(parent, name);
  }

  // They prepare for those two.
  Index::Scout ScoutDirectory(const Node& parent, std::string_view name) const {
    return {directory_index_, parent, name};
  }
  Index::Scout ScoutFile(const Node& parent, std::string_view name) const {
    return {file_index_, parent, name};
  }

  // The node's name must be free in `parent`.
  Node& Link(std::unique_ptr<Node> node, Node& parent);

  // What is below it stays in the Tree, so a directory must be empty or be linked again.
  std::unique_ptr<Node> Unlink(Node& node);

 private:
  Index& IndexFor(const Node& node) { return node.is_directory() ? directory_index_ : file_index_; }
  Node& AddToTop(NodeId id, std::string_view name, int64_t now_ns);

  // Apart, so that the few directories that most paths go through stay in the cache.
  Index directory_index_;
  Index file_index_;
  Node top_ = {.content = Node::Entries()};
  Node* const root_;
  Node* const trash_;
};

}  // namespace namenode
