#include "services/namenode/server/tree/lookup.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"

namespace namenode {
namespace {

// Of the path's name at `index`.
bool MayBeFile(const Path& path, size_t index) {
  return index + 1 == path.depth() && !path.wants_directory();
}

template <typename T>
using Few = absl::InlinedVector<T, kPathsFoundTogether>;

// The node to which each path seems to lead, or null. No node is read, but all are on their way
// into the cache.
Few<const Node*> Guess(const Tree& tree, std::span<const Path> paths) {
  Few<const Node*> nodes(paths.size(), &tree.root());
  Few<std::pair<size_t, Index::Scout>> scouts;
  for (size_t depth = 0;; ++depth) {
    for (size_t i = 0; i < paths.size(); ++i) {
      if (nodes[i] == nullptr || depth >= paths[i].depth()) continue;
      const std::string_view name = paths[i].name(depth);
      scouts.emplace_back(i, MayBeFile(paths[i], depth) ? tree.ScoutFile(*nodes[i], name)
                                                        : tree.ScoutDirectory(*nodes[i], name));
    }
    if (scouts.empty()) return nodes;
    for (const auto& [i, scout] : scouts) nodes[i] = scout.Guess();
    scouts.clear();
  }
}

bool IsAt(const Node* node, const Path& path, const Tree& tree) {
  for (size_t depth = path.depth(); depth > 0; --depth, node = node->parent) {
    if (node == nullptr || View(node->name) != path.name(depth - 1)) return false;
  }
  return node == &tree.root();
}

}  // namespace

absl::StatusOr<Trail> Walk(const Tree& tree, const Path& path) {
  Trail trail = {&tree.root(), 0};
  while (!trail.Arrives(path)) {
    const std::string_view name = path.name(trail.depth);
    const bool file_will_do = MayBeFile(path, trail.depth);
    Node* child = file_will_do ? tree.FindFile(*trail.node, name) : nullptr;
    if (child == nullptr) child = tree.FindDirectory(*trail.node, name);
    if (child == nullptr) {
      if (file_will_do || tree.FindFile(*trail.node, name) == nullptr) break;
      return NotADirectory(path.Prefix(trail.depth + 1));
    }
    trail = {child, trail.depth + 1};
  }
  return trail;
}

absl::StatusOr<Trail> WalkToParent(const Tree& tree, const Path& path) {
  absl::StatusOr<Trail> trail = Walk(tree, path);
  if (!trail.ok() || trail->depth + 1 >= path.depth()) return trail;
  return absl::NotFoundError(Show(path.Prefix(trail->depth + 1)) +
                             " does not exist; make that directory first");
}

absl::StatusOr<Node*> Find(const Tree& tree, const Path& path) {
  const absl::StatusOr<Trail> trail = Walk(tree, path);
  if (!trail.ok()) return trail.status();
  if (trail->Arrives(path)) return trail->node;
  if (trail->depth + 1 == path.depth()) return absl::NotFoundError("no such file or directory");
  return absl::NotFoundError(Show(path.Prefix(trail->depth + 1)) + " does not exist");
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
  const Few<const Node*> guesses = Guess(tree, paths);
  for (size_t i = 0; i < paths.size(); ++i) {
    IsAt(guesses[i], paths[i], tree) ? take(i, guesses[i]) : take(i, Find(tree, paths[i]));
  }
}

bool IsWithin(const Node& node, const Node& ancestor) {
  const Node* at = &node;
  while (at != nullptr && at != &ancestor) at = at->parent;
  return at != nullptr;
}

absl::Status NotADirectory(const Path& path) {
  return absl::FailedPreconditionError(Show(path) + " is a file, not a directory");
}

absl::Status NotAFile(const Path& path) {
  return absl::FailedPreconditionError(Show(path) + " is a directory, not a file");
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
