#include "services/namenode/server/tree/operations.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "services/namenode/server/tree/lookup.h"

namespace namenode {
namespace {

absl::Status NameExistsError() { return absl::AlreadyExistsError("it already exists"); }

absl::Status TrailingSlashOnFile() {
  return absl::FailedPreconditionError(
      "a path that ends in / names a directory, and there is none; make it, or drop the /");
}

Node& AddEntry(Transaction& transaction, Node& parent, std::string_view name, NodeType type) {
  transaction.Touch(parent);
  Node& node = transaction.Add(parent, name, type);
  UpdateMaxSuffixLength(node);
  return node;
}

// Whether any descendant's path is more than `bytes` longer than the path of `top`.
bool HasSuffixLongerThan(const Node& top, size_t bytes) {
  std::vector<std::pair<const Node*, size_t>> pending = {{&top, bytes}};
  while (!pending.empty()) {
    const auto [node, left] = pending.back();
    pending.pop_back();
    if (node->max_suffix_length <= left) continue;
    for (const Node* child : node->entries()) {
      if (child->name.size() >= left) return true;
      if (child->is_directory()) pending.emplace_back(child, left - 1 - child->name.size());
    }
  }
  return false;
}

// Checks that `source` may move to `to`, which may already exist.
absl::Status CheckDestination(const Node& source, const WalkResult& walk, const Path& to) {
  if (IsWithin(*walk.node, source)) {
    return absl::FailedPreconditionError("a directory cannot move into itself");
  }
  if (walk.Reaches(to)) {
    const Node& target = *walk.node;
    if (source.is_directory() != target.is_directory()) {
      return source.is_directory() ? NotADirectory(to) : NotAFile(to);
    }
    if (target.has_entries()) {
      return absl::FailedPreconditionError(QuotePath(to) + " is not empty; remove it first");
    }
  }
  if (to.wants_directory() && !source.is_directory()) return TrailingSlashOnFile();
  if (to.length() > kMaxPathBytes || HasSuffixLongerThan(source, kMaxPathBytes - to.length())) {
    return absl::FailedPreconditionError(absl::StrCat("a path would grow past the limit of ",
                                                      kMaxPathBytes,
                                                      " bytes; choose a shorter destination"));
  }
  return absl::OkStatus();
}

}  // namespace

void UpdateMaxSuffixLength(const Node& node) {
  for (const Node* at = &node; at->parent->id > NodeId::kTop; at = at->parent) {
    const size_t max_suffix_length =
        std::min(at->max_suffix_length + 1 + at->name.size(), kMaxPathBytes);
    if (at->parent->max_suffix_length >= max_suffix_length) return;
    at->parent->max_suffix_length = static_cast<uint16_t>(max_suffix_length);
  }
}

absl::StatusOr<Node*> Mkdir(Transaction& transaction, const Path& path, bool parents) {
  const absl::StatusOr<WalkResult> walk = (parents ? Walk : WalkToParent)(transaction.tree(), path);
  if (!walk.ok()) return walk.status();
  if (walk->Reaches(path) && !(parents && walk->node->is_directory())) return NameExistsError();
  Node* node = walk->node;
  if (walk->Reaches(path)) return node;
  if (absl::Status room = transaction.tree().CheckRoom(); !room.ok()) return room;
  transaction.Touch(*node);
  for (size_t i = walk->depth; i < path.depth(); ++i) {
    node = &transaction.Add(*node, path.name(i), NODE_TYPE_DIRECTORY);
  }
  UpdateMaxSuffixLength(*node);
  return node;
}

absl::StatusOr<Node*> Create(Transaction& transaction, const Path& path, bool touch) {
  const absl::StatusOr<WalkResult> walk = WalkToParent(transaction.tree(), path);
  if (!walk.ok()) return walk.status();
  if (walk->Reaches(path)) {
    if (!touch) return NameExistsError();
    transaction.Touch(*walk->node);
    return walk->node;
  }
  if (path.wants_directory()) return TrailingSlashOnFile();
  if (absl::Status room = transaction.tree().CheckRoom(); !room.ok()) return room;
  return &AddEntry(transaction, *walk->node, path.last_name(), NODE_TYPE_FILE);
}

absl::StatusOr<Node*> CheckReplace(const Tree& tree, const Path& path) {
  const absl::StatusOr<WalkResult> walk = WalkToParent(tree, path);
  if (!walk.ok()) return walk.status();
  if (walk->Reaches(path) && walk->node->is_directory()) return NotAFile(path);
  if (path.wants_directory()) return TrailingSlashOnFile();
  return walk->Reaches(path) ? walk->node : nullptr;
}

absl::StatusOr<Node*> Replace(Transaction& transaction, const Path& path) {
  const absl::StatusOr<Node*> old = CheckReplace(transaction.tree(), path);
  if (!old.ok()) return old.status();
  if (*old == nullptr) return Create(transaction, path, /*touch=*/false);
  Node& parent = *(*old)->parent;
  transaction.Remove(**old);
  return &AddEntry(transaction, parent, path.last_name(), NODE_TYPE_FILE);
}

absl::Status Rename(Transaction& transaction, const Path& from, Path to, bool into_directory) {
  if (from.depth() == 0) return absl::FailedPreconditionError("the root cannot move");
  const absl::StatusOr<Node*> found = Find(transaction.tree(), from);
  if (!found.ok()) return found.status();
  Node& source = **found;

  absl::StatusOr<WalkResult> walk = WalkToParent(transaction.tree(), to);
  if (into_directory && walk.ok() && walk->Reaches(to) && walk->node->is_directory()) {
    to = to.Child(from.last_name());
    walk = WalkToParent(transaction.tree(), to);
  }
  if (!walk.ok()) return walk.status();
  if (walk->Reaches(to) && walk->node == &source) return absl::OkStatus();
  if (absl::Status status = CheckDestination(source, *walk, to); !status.ok()) return status;

  if (to.last_name().size() > source.name.size()) {
    if (absl::Status room = transaction.tree().CheckRoom(); !room.ok()) return room;
  }

  Node& parent = walk->Reaches(to) ? *walk->node->parent : *walk->node;
  if (walk->Reaches(to)) transaction.Remove(*walk->node);
  transaction.Touch(*source.parent);
  transaction.Touch(parent);
  transaction.Move(source, parent, to.last_name());
  UpdateMaxSuffixLength(source);
  return absl::OkStatus();
}

absl::Status Remove(Transaction& transaction, const Path& path, bool recursive) {
  if (path.depth() == 0) return absl::FailedPreconditionError("the root always exists");
  const absl::StatusOr<Node*> found = Find(transaction.tree(), path);
  if (!found.ok()) return found.status();
  Node& node = **found;
  if (node.has_entries() && !recursive) {
    return absl::FailedPreconditionError("it is not empty; remove it recursively");
  }
  transaction.Touch(*node.parent);
  if (node.has_entries()) {
    transaction.Move(node, transaction.tree().trash(), absl::StrCat(Raw(node.id)));
  } else {
    transaction.Remove(node);
  }
  return absl::OkStatus();
}

void EmptyTrash(Transaction& transaction, size_t budget) {
  Node* node = &transaction.tree().trash();
  for (size_t spent = 0; spent < budget; ++spent) {
    while (node->has_entries()) node = *node->entries().rbegin();
    if (node->id == NodeId::kTrash) return;
    if (!node->is_directory()) spent += node->extents().size();
    transaction.Remove(*std::exchange(node, node->parent));
  }
}

}  // namespace namenode
