#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/inlined_vector.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

// The top node has two entries, which no path leads to: the root, and the trash. Removed
// directories wait in the trash until their nodes are freed.
enum class NodeId : uint64_t { kTop, kRoot, kTrash };

// One block of a file. The BlockMap has the rest of what is known about it.
struct Extent {
  BlockId block;
  uint64_t end;  // An offset in the file. The extent starts where the previous one ends.
};
using Extents = std::vector<Extent>;

using Name = absl::InlinedVector<char, 16>;

inline std::string_view View(const Name& name) { return {name.data(), name.size()}; }

// A file or directory. Its Tree owns it, and the tree's lock guards it.
struct Node final {
  struct ByName {
    using is_transparent = void;

    static std::string_view Key(const Node* node) { return View(node->name); }
    static std::string_view Key(std::string_view name) { return name; }
    bool operator()(const auto& a, const auto& b) const { return Key(a) < Key(b); }
  };
  using Entries = absl::btree_set<Node*, ByName>;

  // Nodes come from a pool of huge pages.
  static void* operator new(size_t size);
  static void operator delete(void* node);

  bool is_directory() const { return std::holds_alternative<Entries>(content); }
  bool has_entries() const { return is_directory() && !entries().empty(); }

  const Entries& entries() const { return std::get<Entries>(content); }
  const Extents& extents() const { return std::get<Extents>(content); }

  // These apply only to a file.
  uint64_t size() const { return extents().empty() ? 0 : extents().back().end; }
  uint64_t StartOf(size_t extent) const { return extent == 0 ? 0 : extents()[extent - 1].end; }
  uint32_t LengthOf(size_t extent) const {
    return static_cast<uint32_t>(extents()[extent].end - StartOf(extent));
  }

  Node* parent = nullptr;  // Null for the top, and outside a Tree.
  Name name = {};
  NodeId id = {};
  int64_t modified_ns = 0;
  std::variant<Extents, Entries> content = {};

  // A file's class is ANY until a writer names a class or writes a block.
  StorageClass storage_class = STORAGE_CLASS_ANY;

  // How many copies a file should have. It is zero until a writer names a number or writes a block.
  uint8_t replicas = 0;

  // An upper bound on the bytes that any descendant adds to this node's path; removals do not lower
  // it. It lets a rename check the longest path in a subtree without visiting the subtree.
  uint16_t max_suffix_length = 0;
};
static_assert(kMaxPathBytes <= UINT16_MAX);

}  // namespace namenode
