#include "services/namenode/server/tree/tree.h"

#include <utility>

namespace namenode {

Tree::Tree(int64_t now_ns)
    : root_(&AddToTop(NodeId::kRoot, "root", now_ns)),
      trash_(&AddToTop(NodeId::kTrash, "trash", now_ns)) {}

Node& Tree::AddToTop(NodeId id, std::string_view name, int64_t now_ns) {
  return Link(std::make_unique<Node>(Node{.name = Name(name.begin(), name.end()),
                                          .id = id,
                                          .modified_ns = now_ns,
                                          .content = Node::Entries()}),
              top_);
}

Node& Tree::Link(std::unique_ptr<Node> node, Node& parent) {
  Node& linked = *node;
  linked.parent = &parent;
  auto& entries = std::get<Node::Entries>(parent.content);
  entries.insert(entries.end(), &linked);  // The hint is right while a store loads.
  IndexFor(linked).Insert(std::move(node));
  return linked;
}

std::unique_ptr<Node> Tree::Unlink(Node& node) {
  std::unique_ptr<Node> unlinked = IndexFor(node).Extract(node);
  std::get<Node::Entries>(node.parent->content).erase(&node);
  node.parent = nullptr;
  return unlinked;
}

}  // namespace namenode
