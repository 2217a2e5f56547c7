#include "services/namenode/server/namenode.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "darpc/memory_limit.h"
#include "services/namenode/common/identity.h"

namespace namenode {
namespace {

void ForEachFile(const Tree& tree, absl::FunctionRef<void(const Node& file)> visit) {
  for (std::vector<const Node*> pending = {&tree.root(), &tree.trash()}; !pending.empty();) {
    const Node& directory = *pending.back();
    pending.pop_back();
    for (const Node* node : directory.entries()) {
      node->is_directory() ? pending.push_back(node) : visit(*node);
    }
  }
}

void RestoreDatanodes(Store& store, const Tree& tree, DatanodeManager& datanodes) {
  ForEachFile(tree, [&](const Node& file) {
    file.ForEachExtent([&](const Extent& extent, uint32_t length) {
      datanodes.RestoreBlock({extent.datanode, extent.block}, length);
    });
  });
  for (const auto& [replica, tombstone] : store.TakeTombstones()) {
    datanodes.RestoreTombstone(replica, tombstone);
  }
  for (const Datanode& datanode : store.datanodes()) {
    if (!datanodes.RestoreDatanode(datanode)) store.StageDatanodeRemoval(DatanodeId{datanode.id()});
  }
}

}  // namespace

uint64_t DefaultNamespaceSize() {
  constexpr uint64_t kAllowance = uint64_t{384} << 20;
  const uint64_t limit = darpc::MemoryLimit();
  return std::max((limit - std::min(limit, kAllowance)) / 2, limit / 8);
}

NameNode::LoadedState::LoadedState(const NameNodeOptions& options)
    : tree(absl::GetCurrentTimeNanos(), options.max_namespace_size),
      datanodes(history, options.clock, options.log) {}

absl::StatusOr<std::unique_ptr<NameNode>> NameNode::Open(NameNodeOptions options) {
  auto loaded = std::make_unique<LoadedState>(options);
  if (options.data_dir.empty()) {
    loaded->history.BeginRun(/*first_commit=*/0);
    loaded->datanodes.Start(/*queue=*/nullptr, /*has_had_disk=*/false);
  } else {
    auto opened =
        Store::Open(options.data_dir, loaded->tree, loaded->ids, loaded->history, options.env);
    if (!opened.ok()) return opened.status();
    loaded->store = *std::move(opened);
    Store& store = *loaded->store;
    RestoreDatanodes(store, loaded->tree, loaded->datanodes);
    loaded->datanodes.Start(&store.tombstone_queue(), store.has_had_disk());
  }
  return std::unique_ptr<NameNode>(new NameNode(std::move(options), std::move(loaded)));
}

NameNode::NameNode(NameNodeOptions options, std::unique_ptr<LoadedState> loaded)
    : loaded_(std::move(loaded)),
      lock_(options.cores),
      leases_(loaded_->datanodes, loaded_->ids, options.clock, options.lease_term),
      admission_(std::move(options.admission), leases_, loaded_->datanodes, std::move(options.log)),
      committer_(loaded_->tree, lock_, loaded_->ids, loaded_->store.get(),
                 {.removed = [this](const Node& node) { OnRemoved(node); },
                  .changed = [this] { loaded_->datanodes.AnnounceCommit(); },
                  .failed = std::move(options.on_store_failure)}),
      components_{
          loaded_->store != nullptr ? loaded_->store->namespace_id() : RandomId<NamespaceId>(),
          loaded_->tree,
          lock_,
          committer_,
          loaded_->datanodes,
          leases_,
          admission_} {}

void NameNode::OnRemoved(const Node& node) {
  if (node.is_directory()) return;
  leases_.OnRemoved(node);
  node.ForEachExtent([&](const Extent& extent, uint32_t length) {
    loaded_->datanodes.FreeRemoved({extent.datanode, extent.block}, length);
  });
}

}  // namespace namenode
