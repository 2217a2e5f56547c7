#include "services/namenode/node.h"

#include <utility>
#include <vector>

namespace namenode {

Node::~Node() {
  // A directory with entries is set aside, and emptied here before its own destructor runs.
  std::vector<std::unique_ptr<Node>> pending;
  const auto empty_out = [&pending](Node& directory) {
    for (auto& [name, child] : directory.children) {
      if (!child->children.empty()) pending.push_back(std::move(child));
    }
    directory.children.clear();
  };
  empty_out(*this);
  while (!pending.empty()) {
    const std::unique_ptr<Node> next = std::move(pending.back());
    pending.pop_back();
    empty_out(*next);
  }
}

bool Node::ReachesBeyond(size_t bytes) const {
  std::vector<std::pair<const Node*, size_t>> pending = {{this, bytes}};
  while (!pending.empty()) {
    const auto [node, room] = pending.back();
    pending.pop_back();
    if (node->reach <= room) continue;
    for (const auto& [name, child] : node->children) {
      const size_t step = 1 + name.size();
      if (step > room) return true;
      pending.emplace_back(child.get(), room - step);
    }
  }
  return false;
}

}  // namespace namenode
