// Path resolution in a Tree. An error gives only the reason; `Cannot` adds the action and the path.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/common/path.h"
#include "services/namenode/server/tree/tree.h"

namespace namenode {

// The deepest existing node along a path. The path's first `depth` names lead to it.
struct WalkResult {
  bool Reaches(const Path& path) const { return depth == path.depth(); }

  Node* node;
  size_t depth;
};

// Fails only if the path uses a file as a directory.
absl::StatusOr<WalkResult> Walk(const Tree& tree, const Path& path);

// Like `Walk`, but also fails if the parent is missing. The result is the node, or else its parent.
absl::StatusOr<WalkResult> WalkToParent(const Tree& tree, const Path& path);

absl::StatusOr<Node*> Find(const Tree& tree, const Path& path);
absl::StatusOr<Node*> FindFile(const Tree& tree, const Path& path);
absl::StatusOr<Node*> FindDirectory(const Tree& tree, const Path& path);

// The batch size for `FindEach`. It exceeds the cache misses that a CPU can have in flight.
inline constexpr size_t kLookupBatchSize = 32;

// Calls `take` with the index of each path and the result of `Find` for it. It resolves the paths
// together, so that their cache misses overlap.
void FindEach(const Tree& tree, std::span<const Path> paths,
              absl::FunctionRef<void(size_t, const absl::StatusOr<const Node*>&)> take);

// Whether `node` is `ancestor`, or below it.
bool IsWithin(const Node& node, const Node& ancestor);

// `node` must be below the root.
std::string PathOf(const Node& node);

absl::Status NotADirectory(const Path& path);
absl::Status NotAFile(const Path& path);

// Returns the error "cannot ACTION SUBJECT: REASON", with the code of `reason`.
absl::Status Cannot(const char* action, const std::string& subject, const absl::Status& reason);

void Describe(const Node& node, Attributes& attributes);

}  // namespace namenode
