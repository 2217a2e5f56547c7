#include "services/namenode/tree/tree.h"

#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"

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

size_t Tree::Hash::operator()(const Place& place) const {
  return absl::HashOf(place.parent, absl::string_view(place.name.data(), place.name.size()));
}

Node* Tree::Find(const Node& parent, std::string_view name) const {
  const Place place(&parent, name);
  const Shard& shard = shards_[ShardOf(Hash()(place))];
  const auto found = shard.find(place);
  return found != shard.end() ? found->get() : nullptr;
}

Node& Tree::Link(std::unique_ptr<Node> node, Node& parent) {
  Node& linked = *node;
  linked.parent = &parent;
  ++(linked.is_directory() ? directories_ : files_);
  auto& entries = std::get<Node::Entries>(parent.content);
  entries.insert(entries.end(), &linked);  // The hint is right while a store loads.
  Shard& shard = shards_[ShardOf(Hash()(node))];
  shard.insert(std::move(node));
  return linked;
}

std::unique_ptr<Node> Tree::Unlink(Node& node) {
  const Place place(node.parent, View(node.name));
  Shard& shard = shards_[ShardOf(Hash()(place))];
  std::unique_ptr<Node> unlinked = std::move(shard.extract(shard.find(place)).value());
  std::get<Node::Entries>(node.parent->content).erase(&node);
  --(node.is_directory() ? directories_ : files_);
  node.parent = nullptr;
  return unlinked;
}

}  // namespace namenode
