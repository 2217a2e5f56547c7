#include "services/namenode/server/tree/transaction.h"

#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace namenode {

Node& Transaction::Add(Node& parent, std::string_view name, NodeType type) {
  auto node = std::make_unique<Node>(Node{.id = ids_.Next<NodeId>(), .modified_ns = now_ns_});
  if (type == NODE_TYPE_DIRECTORY) node->content.emplace<Node::Entries>();
  Node& added = *node;
  Apply({&added, Location{&parent, Name(name.begin(), name.end()), std::move(node)}});
  return added;
}

void Transaction::Move(Node& node, Node& parent, std::string_view name) {
  Apply({&node, Location{&parent, Name(name.begin(), name.end()), nullptr}});
}

void Transaction::Remove(Node& node) { Apply({&node, Location{nullptr, {}, nullptr}}); }

void Transaction::Touch(Node& node) {
  if (node.modified_ns != now_ns_) Apply({&node, Time{now_ns_}});
}

void Transaction::Append(Node& file, Extents extents) {
  Apply({&file, Tail{file.extents().size(), std::move(extents)}});
}

void Transaction::SetReplicas(Node& file, int replicas) {
  if (file.replicas != replicas) Apply({&file, Replicas{static_cast<uint8_t>(replicas)}});
}

void Transaction::SetStorageClass(Node& file, StorageClass storage_class) {
  if (file.storage_class != storage_class) Apply({&file, storage_class});
}

void Transaction::Apply(Edit edit) { Swap(edits_.emplace_back(std::move(edit))); }

void Transaction::Undo() {
  for (Edit& edit : std::views::reverse(edits_)) Swap(edit);
}

void Transaction::Redo() {
  for (Edit& edit : edits_) Swap(edit);
}

void Transaction::Swap(Edit& edit) {
  Node& node = *edit.node;
  if (auto* location = std::get_if<Location>(&edit.other)) {
    Node* const parent = std::exchange(location->parent, node.parent);
    if (node.parent != nullptr) location->unlinked = tree_.Unlink(node);
    node.name.swap(location->name);
    if (parent != nullptr) tree_.Link(std::move(location->unlinked), *parent);
  } else if (auto* time = std::get_if<Time>(&edit.other)) {
    std::swap(node.modified_ns, time->modified_ns);
  } else if (auto* storage_class = std::get_if<StorageClass>(&edit.other)) {
    std::swap(node.storage_class, *storage_class);
  } else if (auto* replicas = std::get_if<Replicas>(&edit.other)) {
    std::swap(node.replicas, replicas->count);
  } else {
    Tail& tail = std::get<Tail>(edit.other);
    tree_.SwapExtentsFrom(node, tail.start, tail.extents);
  }
}

void Transaction::ForEachChange(absl::FunctionRef<void(NodeId, std::string_view)> vacated,
                                absl::FunctionRef<void(const Node&)> changed) const {
  for (const Edit& edit : edits_) {
    const auto* location = std::get_if<Location>(&edit.other);
    if (location != nullptr && location->parent != nullptr)
      vacated(location->parent->id, View(location->name));
  }
  absl::flat_hash_set<const Node*> seen;
  for (const Edit& edit : edits_) {
    if (edit.node->parent != nullptr && seen.insert(edit.node).second) changed(*edit.node);
  }
}

void Transaction::ForEachRemovedFile(absl::FunctionRef<void(const Node&)> removed) const {
  for (const Edit& edit : edits_) {
    const auto* location = std::get_if<Location>(&edit.other);
    if (location != nullptr && location->unlinked != nullptr && !edit.node->is_directory())
      removed(*location->unlinked);
  }
}

void Transaction::ForEachWithNewReplicas(absl::FunctionRef<void(const Node&)> visit) const {
  for (const Edit& edit : edits_) {
    if (std::holds_alternative<Replicas>(edit.other) && edit.node->parent != nullptr)
      visit(*edit.node);
  }
}

}  // namespace namenode
