#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/server/tree/id_allocator.h"
#include "services/namenode/server/tree/tree.h"

namespace namenode {

// A list of edits to a Tree that can be undone and redone. A group of operations sees its own edits
// while readers do not: the edits are made and undone within one hold of the tree's lock, and
// redone once they are synced. The Committer owns it, and every method requires the tree's lock.
class Transaction {
 public:
  Transaction(Tree& tree, IdAllocator& ids, int64_t now_ns)
      : tree_(tree), ids_(ids), now_ns_(now_ns) {}

  const Tree& tree() const { return tree_; }
  bool empty() const { return edits_.empty(); }

  // `parent` must not have an entry with this name.
  Node& Add(Node& parent, std::string_view name, NodeType type);
  void Move(Node& node, Node& parent, std::string_view name);

  // A directory must be empty.
  void Remove(Node& node);

  void Touch(Node& node);
  void Append(Node& file, Extents extents);
  void SetReplicas(Node& file, int replicas);
  void SetStorageClass(Node& file, StorageClass storage_class);

  void Undo();
  void Redo();

  // Visits each parent and name that a node has left, and then each new or changed node once. The
  // edits must be applied.
  void ForEachChange(absl::FunctionRef<void(NodeId parent, std::string_view name)> vacated,
                     absl::FunctionRef<void(const Node& node)> changed) const;

  // Visits the files that are currently unlinked, which are destroyed with the Transaction.
  void ForEachRemovedFile(absl::FunctionRef<void(const Node& file)> removed) const;

  // Visits the files whose number of copies has been set. The edits must be applied.
  void ForEachWithNewReplicas(absl::FunctionRef<void(const Node& file)> visit) const;

 private:
  // An edit holds the value that its node does not currently have, so one swap applies or undoes
  // it.
  struct Location {
    Node* parent;  // Null means that the node is unlinked.
    Name name;
    std::unique_ptr<Node> unlinked;  // Owns the node while it is unlinked.
  };
  struct Time {
    int64_t modified_ns;
  };
  struct Replicas {
    uint8_t count;
  };
  struct Tail {
    size_t start;  // The index of the first extent that differs.
    Extents extents;
  };
  struct Edit {
    Node* node;
    std::variant<Location, Time, StorageClass, Replicas, Tail> other;
  };

  void Apply(Edit edit);
  void Swap(Edit& edit);

  Tree& tree_;
  IdAllocator& ids_;
  const int64_t now_ns_;
  std::vector<Edit> edits_;
};

}  // namespace namenode
