#include "services/namenode/server/store/loader.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "services/namenode/server/store/records.h"
#include "services/namenode/server/tree/operations.h"

namespace namenode {
namespace {

bool Parse(std::string_view value, google::protobuf::MessageLite& record) {
  return record.ParseFromArray(value.data(), static_cast<int>(value.size()));
}

absl::Status Unreadable(const char* subject) {
  return absl::DataLossError(absl::StrCat("the record of a ", subject, " cannot be read"));
}

}  // namespace

Loader::Loader(Tree& tree, History& history, ClusterRecords& cluster)
    : tree_(tree), history_(history), cluster_(cluster) {
  directories_[NodeId::kRoot].node = &tree.root();
  directories_[NodeId::kTrash].node = &tree.trash();
}

// Other keys belong to a later release, or are the header's.
absl::Status Loader::Add(std::string_view key, std::string_view value) {
  if (key.starts_with(kNodePrefix)) return AddNode(key.substr(1), value);
  if (key.starts_with(kBlockPrefix)) return AddBlock(key.substr(1), value);
  if (key.starts_with(kDatanodePrefix)) return AddDatanode(value);
  if (key.starts_with(kRunPrefix)) return AddRun(key.substr(1), value);
  if (key.starts_with(kTombstonePrefix)) return AddTombstone(key.substr(1), value);
  return absl::OkStatus();
}

absl::Status Loader::AddBlock(std::string_view key, std::string_view value) {
  if (key.size() != kIdBytes || !Parse(value, block_)) return Unreadable("block");
  BlockRecord block = {nullptr, block_.offset(), block_.length(), block_.checksum()};
  for (const uint64_t id : block_.datanode_ids()) block.datanodes.push_back(DatanodeId{id});
  unattached_[NodeId{block_.file_id()}].push_back(cluster_.blocks.size());
  cluster_.blocks.emplace_back(BlockId{DecodeId(key)}, std::move(block));
  return absl::OkStatus();
}

absl::Status Loader::AddDatanode(std::string_view value) {
  Datanode datanode;
  if (!Parse(value, datanode)) return Unreadable("datanode");
  cluster_.datanodes.emplace_back(DatanodeId{datanode.id()}, datanode);
  return absl::OkStatus();
}

absl::Status Loader::AddRun(std::string_view key, std::string_view value) {
  stored::Run run;
  if (key.size() != kIdBytes || !Parse(value, run) || run.id() == 0) return Unreadable("run");
  history_.RestoreRun(RunId{run.id()}, DecodeId(key), run.previous_is_complete());
  return absl::OkStatus();
}

absl::Status Loader::AddTombstone(std::string_view key, std::string_view value) {
  stored::Tombstone record;
  if (key.size() != 2 * kIdBytes || !Parse(value, record)) return Unreadable("tombstone");
  Tombstone tombstone = {record.length(), FREE_CAUSE_REMOVED};
  if (record.uncommitted()) tombstone.cause = FREE_CAUSE_UNCOMMITTED;
  if (record.surplus()) tombstone.cause = FREE_CAUSE_SURPLUS;
  cluster_.tombstones.emplace_back(
      Replica{DatanodeId{DecodeId(key)}, BlockId{DecodeId(key.substr(kIdBytes))}}, tombstone);
  return absl::OkStatus();
}

Loader::Directory& Loader::DirectoryFor(NodeId id) {
  Directory& directory = directories_[id];
  if (directory.node == nullptr) {
    directory.unlinked = std::make_unique<Node>(Node{.id = id, .content = Node::Entries()});
    directory.node = directory.unlinked.get();
  }
  return directory;
}

absl::Status Loader::AddNode(std::string_view key, std::string_view value) {
  if (key.size() <= kIdBytes || !Parse(value, node_) || node_.storage_class() > StorageClass_MAX ||
      node_.replicas() > kMaxReplicas) {
    return Unreadable("node");
  }
  const NodeId id{node_.id()};
  if (id == NodeId::kRoot) {
    tree_.root().modified_ns = node_.modified_ns();
    return absl::OkStatus();
  }
  std::unique_ptr<Node> node = node_.is_directory() ? std::move(DirectoryFor(id).unlinked)
                                                    : std::make_unique<Node>(Node{.id = id});
  if (node == nullptr)
    return absl::DataLossError(absl::StrCat("node ", Raw(id), " is there twice"));
  if (!node_.is_directory()) {
    ConvertOldExtents();
    if (absl::Status attached = AttachBlocks(*node); !attached.ok()) return attached;
  }
  node->name.assign(key.begin() + kIdBytes, key.end());
  node->modified_ns = node_.modified_ns();
  node->storage_class = static_cast<StorageClass>(node_.storage_class());
  node->replicas = static_cast<uint8_t>(node_.replicas());
  tree_.Link(std::move(node), *DirectoryFor(NodeId{DecodeId(key)}).node);
  return absl::OkStatus();
}

// Formats 1 and 2 list a file's blocks in its node, with one copy each.
void Loader::ConvertOldExtents() {
  for (const stored::Node::Extent& extent : node_.extents()) {
    unattached_[NodeId{node_.id()}].push_back(cluster_.blocks.size());
    cluster_.blocks.emplace_back(BlockId{extent.block_id()},
                                 BlockRecord{nullptr,
                                             node_.size(),
                                             extent.length(),
                                             extent.checksum(),
                                             {DatanodeId{extent.datanode_id()}}});
    node_.set_size(node_.size() + extent.length());
    node_.set_replicas(1);
  }
}

absl::Status Loader::AttachBlocks(Node& file) {
  if (node_.size() == 0) return absl::OkStatus();
  BlockIndexes indexes;
  if (auto found = unattached_.extract(file.id)) indexes = std::move(found.mapped());
  std::ranges::sort(indexes, {}, [this](size_t i) { return cluster_.blocks[i].second->offset; });
  auto& extents = std::get<Extents>(file.content);
  extents.reserve(indexes.size());
  for (const size_t index : indexes) {
    auto& [id, block] = cluster_.blocks[index];
    if (block->offset != file.size()) break;
    block->file = &file;
    extents.push_back({id, block->offset + block->length});
  }
  if (file.size() == node_.size() && extents.size() == indexes.size()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("the blocks of node ", Raw(file.id),
                                          " do not make up its ", node_.size(), " bytes"));
}

absl::Status Loader::Finish(uint64_t nodes) {
  uint64_t reached = 1;
  for (std::vector<const Node*> pending = {&tree_.root(), &tree_.trash()}; !pending.empty();) {
    const Node& directory = *pending.back();
    pending.pop_back();
    reached += directory.entries().size();
    for (const Node* node : directory.entries()) {
      UpdateMaxSuffixLength(*node);
      if (node->is_directory()) pending.push_back(node);
    }
  }
  const uint64_t read = tree_.files() + tree_.directories();
  if (reached != nodes || read != nodes) {
    return absl::DataLossError(absl::StrCat("it should have ", nodes, " nodes, but has ", read,
                                            ", of which ", reached, " are in the tree"));
  }
  if (unattached_.empty()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("it has blocks of node ", Raw(unattached_.begin()->first),
                                          ", but no such file"));
}

}  // namespace namenode
