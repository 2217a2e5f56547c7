#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "services/namenode/proto/namenode.pb.h"
#include "services/namenode/server/tree/id_source.h"
#include "services/namenode/server/tree/tree.h"

namespace namenode {

// Changes to a Tree that can be taken back and made again. That is how a group of operations sees
// its own changes while readers do not: they are made and undone within one hold of the tree's
// lock, and redone once they are synced. Every method needs that lock.
class Transaction {
 public:
  Transaction(Tree& tree, IdSource& ids, int64_t now_ns)
      : tree_(tree), ids_(ids), now_ns_(now_ns) {}

  const Tree& tree() const { return tree_; }
  bool empty() const { return edits_.empty() && datanodes_.empty(); }

  // The name must be free.
  Node& Add(Node& parent, std::string_view name, NodeType type);
  void Move(Node& node, Node& parent, std::string_view name);

  // Not for a directory with entries.
  void Remove(Node& node);

  void Touch(Node& node);
  void SetExtents(Node& file, Extents extents);
  void SetStorageClass(Node& file, StorageClass storage_class);

  // No part of the tree, but its extents are of no use without it.
  void Remember(const Datanode& datanode) { datanodes_.push_back(datanode); }
  const std::vector<Datanode>& datanodes() const { return datanodes_; }

  void Undo();
  void Redo();

  // While the changes stand: each place that a node has left, and then each node that is new or has
  // changed, once.
  void ForEachChange(absl::FunctionRef<void(NodeId parent, std::string_view name)> vacated,
                     absl::FunctionRef<void(const Node& node)> changed) const;

  // The nodes that are out of the tree just now, and will end with the Transaction.
  void ForEachRemoved(absl::FunctionRef<void(const Node& node)> removed) const;

 private:
  // Each edit holds what its node would be without it, so one swap makes it or takes it back.
  struct Place {
    Node* parent;  // Null for outside the tree.
    Name name;
    std::unique_ptr<Node> outside;  // The node, while it is there.
  };
  struct Time {
    int64_t modified_ns;
  };
  struct Edit {
    Node* node;
    std::variant<Place, Time, StorageClass, Extents> other;
  };

  void Make(Edit edit);
  void Swap(Edit& edit);

  Tree& tree_;
  IdSource& ids_;
  const int64_t now_ns_;
  std::vector<Edit> edits_;
  std::vector<Datanode> datanodes_;
};

}  // namespace namenode
