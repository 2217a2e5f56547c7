#include "services/namenode/server/namenode.h"

#include <utility>

#include "absl/time/clock.h"
#include "services/namenode/identity.h"

namespace namenode {

NameNode::Loaded::Loaded(const Clock& clock)
    : tree(absl::GetCurrentTimeNanos()), datanodes(clock) {}

absl::StatusOr<std::unique_ptr<NameNode>> NameNode::Open(NameNodeOptions options) {
  auto loaded = std::make_unique<Loaded>(options.clock);
  if (!options.data_dir.empty()) {
    auto store = Store::Open(options.data_dir, loaded->tree, loaded->ids, options.env);
    if (!store.ok()) return store.status();
    loaded->store = *std::move(store);
    RestoreDatanodes(*loaded);
  }
  loaded->datanodes.StartGathering();
  return std::unique_ptr<NameNode>(new NameNode(std::move(options), std::move(loaded)));
}

void NameNode::RestoreDatanodes(Loaded& loaded) {
  for (std::vector<const Node*> pending = {&loaded.tree.root(), &loaded.tree.trash()};
       !pending.empty();) {
    const Node& directory = *pending.back();
    pending.pop_back();
    for (const Node* node : directory.entries()) {
      if (node->is_directory()) pending.push_back(node);
      for (size_t i = 0; !node->is_directory() && i < node->extents().size(); ++i) {
        const Extent& extent = node->extents()[i];
        loaded.datanodes.RestoreBlock(extent.datanode, extent.block, node->LengthOf(i));
      }
    }
  }
  for (const Datanode& datanode : loaded.store->datanodes()) {
    if (!loaded.datanodes.RestoreDatanode(datanode)) {
      loaded.store->StageForgetting(DatanodeId{datanode.id()});
    }
  }
}

NameNode::NameNode(NameNodeOptions options, std::unique_ptr<Loaded> loaded)
    : loaded_(std::move(loaded)),
      lock_(options.cores),
      leases_(loaded_->datanodes, loaded_->ids, options.clock, options.lease_term),
      door_(std::move(options.admission), leases_, loaded_->datanodes, std::move(options.log)),
      committer_(loaded_->tree, lock_, loaded_->ids, loaded_->store.get(),
                 {.removed = [this](const Node& node) { OnRemoved(node); },
                  .failed = std::move(options.on_store_failure)}),
      parts_{loaded_->store != nullptr ? loaded_->store->namespace_id() : RandomId<NamespaceId>(),
             loaded_->tree,
             lock_,
             committer_,
             loaded_->datanodes,
             leases_,
             door_} {}

void NameNode::OnRemoved(const Node& node) {
  if (node.is_directory()) return;
  leases_.OnRemoved(node);
  for (size_t i = 0; i < node.extents().size(); ++i) {
    loaded_->datanodes.Free(node.extents()[i].datanode, node.extents()[i].block, node.LengthOf(i));
  }
}

}  // namespace namenode
