#include "services/namenode/server/tree/lookup.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"

namespace namenode {
namespace {

// Whether the name at `index` may be a file's.
bool MayBeFile(const Path& path, size_t index) {
  return index + 1 == path.depth() && !path.wants_directory();
}

template <typename T>
using SmallVector = absl::InlinedVector<T, kLookupBatchSize>;

// Returns the directory that probably holds each path's last name, or null. The directories are
// prefetched but not read.
SmallVector<const Node*> PredictParents(const Tree& tree, std::span<const Path> paths) {
  SmallVector<const Node*> nodes(paths.size(), &tree.root());
  SmallVector<std::pair<size_t, NodeIndex::Prefetcher>> prefetchers;
  for (size_t depth = 0;; ++depth) {
    for (size_t i = 0; i < paths.size(); ++i) {
      if (nodes[i] == nullptr || depth + 1 >= paths[i].depth()) continue;
      prefetchers.emplace_back(i, tree.PrefetchDirectory(*nodes[i], paths[i].name(depth)));
    }
    if (prefetchers.empty()) return nodes;
    for (const auto& [i, prefetcher] : prefetchers) nodes[i] = prefetcher.Predict();
    prefetchers.clear();
  }
}

std::optional<NodeIndex::Prefetcher> PrefetchLastName(const Tree& tree, const Node* parent,
                                                      const Path& path) {
  if (parent == nullptr || path.depth() == 0) return std::nullopt;
  return path.wants_directory() ? tree.PrefetchDirectory(*parent, path.last_name())
                                : tree.PrefetchFile(*parent, path.last_name());
}

bool IsAt(const Node* node, const Path& path, const Tree& tree) {
  for (size_t depth = path.depth(); depth > 0; --depth, node = node->parent) {
    if (node == nullptr || View(node->name) != path.name(depth - 1)) return false;
  }
  return node == &tree.root();
}

}  // namespace

absl::StatusOr<WalkResult> Walk(const Tree& tree, const Path& path) {
  WalkResult walk = {&tree.root(), 0};
  while (!walk.Reaches(path)) {
    const std::string_view name = path.name(walk.depth);
    const bool may_be_file = MayBeFile(path, walk.depth);
    Node* child = may_be_file ? tree.FindFile(*walk.node, name) : nullptr;
    if (child == nullptr) child = tree.FindDirectory(*walk.node, name);
    if (child == nullptr) {
      if (may_be_file || tree.FindFile(*walk.node, name) == nullptr) break;
      return NotADirectory(path.Prefix(walk.depth + 1));
    }
    walk = {child, walk.depth + 1};
  }
  return walk;
}

absl::StatusOr<WalkResult> WalkToParent(const Tree& tree, const Path& path) {
  absl::StatusOr<WalkResult> walk = Walk(tree, path);
  if (!walk.ok() || walk->depth + 1 >= path.depth()) return walk;
  return absl::NotFoundError(QuotePath(path.Prefix(walk->depth + 1)) +
                             " does not exist; make that directory first");
}

absl::StatusOr<Node*> Find(const Tree& tree, const Path& path) {
  const absl::StatusOr<WalkResult> walk = Walk(tree, path);
  if (!walk.ok()) return walk.status();
  if (walk->Reaches(path)) return walk->node;
  if (walk->depth + 1 == path.depth()) return absl::NotFoundError("no such file or directory");
  return absl::NotFoundError(QuotePath(path.Prefix(walk->depth + 1)) + " does not exist");
}

absl::StatusOr<Node*> FindFile(const Tree& tree, const Path& path) {
  absl::StatusOr<Node*> node = Find(tree, path);
  if (node.ok() && (*node)->is_directory()) return NotAFile(path);
  return node;
}

absl::StatusOr<Node*> FindDirectory(const Tree& tree, const Path& path) {
  absl::StatusOr<Node*> node = Find(tree, path);
  if (node.ok() && !(*node)->is_directory()) return NotADirectory(path);
  return node;
}

void FindEach(const Tree& tree, std::span<const Path> paths,
              absl::FunctionRef<void(size_t, const absl::StatusOr<const Node*>&)> take) {
  // The last name costs two cache misses, for the table's slot and for the node. Each starts some
  // paths ahead of its use, so that it overlaps the work of `take`.
  constexpr size_t kAhead = 8;
  const SmallVector<const Node*> parents = PredictParents(tree, paths);
  SmallVector<std::optional<NodeIndex::Prefetcher>> slots;
  SmallVector<const Node*> nodes;
  for (size_t i = 0; i < paths.size(); ++i) {
    while (slots.size() < std::min(i + 2 * kAhead, paths.size()))
      slots.push_back(PrefetchLastName(tree, parents[slots.size()], paths[slots.size()]));
    while (nodes.size() < std::min(i + kAhead, paths.size())) {
      const std::optional<NodeIndex::Prefetcher>& slot = slots[nodes.size()];
      nodes.push_back(slot.has_value() ? slot->Predict() : nullptr);
    }
    IsAt(nodes[i], paths[i], tree) ? take(i, nodes[i]) : take(i, Find(tree, paths[i]));
  }
}

bool IsWithin(const Node& node, const Node& ancestor) {
  const Node* at = &node;
  while (at != nullptr && at != &ancestor) at = at->parent;
  return at != nullptr;
}

std::string PathOf(const Node& node) {
  std::vector<const Node*> upwards;
  for (const Node* at = &node; at->id != NodeId::kRoot; at = at->parent) upwards.push_back(at);
  std::string path;
  for (const Node* at : std::views::reverse(upwards)) path.append("/").append(View(at->name));
  return path;
}

absl::Status NotADirectory(const Path& path) {
  return absl::FailedPreconditionError(QuotePath(path) + " is a file, not a directory");
}

absl::Status NotAFile(const Path& path) {
  return absl::FailedPreconditionError(QuotePath(path) + " is a directory, not a file");
}

absl::Status Cannot(const char* action, const std::string& subject, const absl::Status& reason) {
  return {reason.code(), absl::StrCat("cannot ", action, " ", subject, ": ", reason.message())};
}

void Describe(const Node& node, Attributes& attributes) {
  attributes.set_id(Raw(node.id));
  attributes.set_modified_ns(node.modified_ns);
  if (node.is_directory()) {
    attributes.set_type(NODE_TYPE_DIRECTORY);
    attributes.set_entries(node.entries().size());
  } else {
    attributes.set_type(NODE_TYPE_FILE);
    attributes.set_size(node.size());
  }
}

}  // namespace namenode
