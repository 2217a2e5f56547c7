// Following paths through a Tree. An error gives only the reason; `Cannot` adds the rest.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "services/namenode/common/path.h"
#include "services/namenode/proto/namenode.pb.h"
#include "services/namenode/server/tree/tree.h"

namespace namenode {

// The last node along a path that exists, which is that of its first `depth` names.
struct Trail {
  bool Arrives(const Path& path) const { return depth == path.depth(); }

  Node* node;
  size_t depth;
};

// Fails only if the path takes a file for a directory.
absl::StatusOr<Trail> Walk(const Tree& tree, const Path& path);

// The trail ends at the node if there is one, and at its parent if not.
absl::StatusOr<Trail> WalkToParent(const Tree& tree, const Path& path);

absl::StatusOr<Node*> Find(const Tree& tree, const Path& path);
absl::StatusOr<Node*> FindFile(const Tree& tree, const Path& path);
absl::StatusOr<Node*> FindDirectory(const Tree& tree, const Path& path);

// Enough for `FindEach`: more than a processor has cache misses in flight.
inline constexpr size_t kPathsFoundTogether = 32;

// Calls `take` with the index of each path and what `Find` gives for it. It follows the paths
// together, a level at a time, so that their cache misses overlap.
void FindEach(const Tree& tree, std::span<const Path> paths,
              absl::FunctionRef<void(size_t, const absl::StatusOr<const Node*>&)> take);

// Whether `node` is `ancestor`, or below it.
bool IsWithin(const Node& node, const Node& ancestor);

absl::Status NotADirectory(const Path& path);
absl::Status NotAFile(const Path& path);

// "cannot ACTION SUBJECT: REASON", with the reason's code.
absl::Status Cannot(const char* action, const std::string& subject, const absl::Status& reason);

void Describe(const Node& node, Attributes& attributes);

}  // namespace namenode
