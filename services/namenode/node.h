#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

namespace namenode {

// A file or directory of a Tree, which guards it. It owns everything below it.
struct Node {
  enum class Kind : uint8_t { kFile, kDirectory };

  Node(uint64_t node_id, Kind node_kind, int64_t now_ns)
      : id(node_id), modified_ns(now_ns), kind(node_kind) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();  // Takes constant stack, however deep the tree.

  bool is_directory() const { return kind == Kind::kDirectory; }

  // Whether the path of anything below it is more than `bytes` longer than its own.
  bool ReachesBeyond(size_t bytes) const;

  uint64_t id;
  int64_t modified_ns;
  Kind kind;

  // At least the most bytes that a descendant adds to this node's path. Removals leave it too high.
  // It lets a rename check the longest path in a subtree without visiting the subtree.
  size_t reach = 0;

  std::map<std::string, std::unique_ptr<Node>, std::less<>> children;
};

}  // namespace namenode
