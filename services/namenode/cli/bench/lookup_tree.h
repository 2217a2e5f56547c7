#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "services/namenode/cli/bench/workspace.h"

namespace namenode::bench {

// The nodes to look up, numbered from zero. A node's path is its number in base `fanout`, with a
// name of two hexadecimal digits for each level.
struct LookupTree {
  std::string root;
  int levels = 0;  // With zero levels, the root is the only node.
  uint32_t fanout = 1;
  std::vector<uint64_t> ids;  // The NameNode's id for each node.

  // Returns the path of the first node at `depth`.
  std::string FirstPath(int depth) const;

  // Rewrites `path`, which is any path at `depth`, into the path of `node`.
  void RewritePath(uint32_t node, int depth, std::string& path) const {
    constexpr const char* kDigits = "0123456789abcdef";
    for (char* end = path.data() + path.size(); depth > 0; --depth, end -= 3, node /= fanout) {
      end[-2] = kDigits[node % fanout / 16];
      end[-1] = kDigits[node % fanout % 16];
    }
  }
};

// Makes whatever is missing of a tree with `files` empty files four levels below `root`.
absl::StatusOr<LookupTree> BuildLookupTree(Workspace& workspace, const std::string& root,
                                           bool root_is_new, uint32_t files);

}  // namespace namenode::bench
