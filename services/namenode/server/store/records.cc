#include "services/namenode/server/store/records.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "services/namenode/server/tree/operations.h"

namespace namenode {
namespace {

// Ids are big-endian, so that keys sort as their ids do.
std::string EncodeKey(std::string_view prefix, uint64_t id) {
  std::string key(prefix);
  for (size_t i = kIdBytes; i-- > 0;) key += static_cast<char>(id >> (8 * i));
  return key;
}

uint64_t DecodeId(std::string_view bytes) {
  uint64_t id = 0;
  for (const unsigned char byte : bytes.substr(0, kIdBytes)) id = id << 8 | byte;
  return id;
}

bool Parse(std::string_view value, google::protobuf::MessageLite& record) {
  return record.ParseFromArray(value.data(), static_cast<int>(value.size()));
}

Extents ExtentsOf(const stored::Node& record) {
  Extents extents;
  extents.reserve(record.extents_size());
  uint64_t end = 0;
  for (const stored::Node::Extent& extent : record.extents()) {
    end += extent.length();
    extents.push_back(
        {BlockId{extent.block_id()}, DatanodeId{extent.datanode_id()}, end, extent.checksum()});
  }
  return extents;
}

}  // namespace

std::string CommitMarkerKey(uint64_t commit) { return EncodeKey(kCommitMarkerPrefix, commit); }

absl::Status CheckCommitMarker(std::string_view key, uint64_t last_commit) {
  const uint64_t commit = DecodeId(key.substr(kCommitMarkerPrefix.size()));
  if (commit == last_commit) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("it has lost commits after number ", commit,
                                          ", though it has number ", last_commit,
                                          "; restore a copy"));
}

std::string DatanodeKey(DatanodeId id) { return EncodeKey(kDatanodePrefix, Raw(id)); }

std::string NodeKey(NodeId parent, std::string_view name) {
  return EncodeKey(kNodePrefix, Raw(parent)).append(name);
}

std::string NodeValue(const Node& node) {
  stored::Node record;
  record.set_id(Raw(node.id));
  record.set_is_directory(node.is_directory());
  record.set_modified_ns(node.modified_ns);
  record.set_storage_class(node.storage_class);
  node.ForEachExtent([&](const Extent& extent, uint32_t length) {
    stored::Node::Extent& saved = *record.add_extents();
    saved.set_block_id(Raw(extent.block));
    saved.set_datanode_id(Raw(extent.datanode));
    saved.set_length(length);
    saved.set_checksum(extent.checksum);
  });
  return record.SerializeAsString();
}

std::string RunKey(uint64_t first_commit) { return EncodeKey(kRunPrefix, first_commit); }

std::string RunValue(RunId run) {
  stored::Run record;
  record.set_id(Raw(run));
  return record.SerializeAsString();
}

absl::Status RestoreRun(std::string_view key, std::string_view value, History& history) {
  key.remove_prefix(kRunPrefix.size());
  stored::Run record;
  if (key.size() != kIdBytes || !Parse(value, record) || record.id() == 0) {
    return absl::DataLossError("the record of a run cannot be read");
  }
  history.RestoreRun(RunId{record.id()}, DecodeId(key));
  return absl::OkStatus();
}

std::string TombstoneKey(Replica replica) {
  return EncodeKey(EncodeKey(kTombstonePrefix, Raw(replica.datanode)), Raw(replica.block));
}

std::string TombstoneValue(Tombstone tombstone) {
  stored::Tombstone record;
  record.set_length(tombstone.length);
  record.set_uncommitted(tombstone.cause == FREE_CAUSE_UNCOMMITTED);
  return record.SerializeAsString();
}

absl::StatusOr<std::pair<Replica, Tombstone>> ParseTombstone(std::string_view key,
                                                             std::string_view value) {
  key.remove_prefix(kTombstonePrefix.size());
  stored::Tombstone record;
  if (key.size() != 2 * kIdBytes || !Parse(value, record)) {
    return absl::DataLossError("the tombstone of a block cannot be read");
  }
  return std::pair(Replica{DatanodeId{DecodeId(key)}, BlockId{DecodeId(key.substr(kIdBytes))}},
                   Tombstone{record.length(),
                             record.uncommitted() ? FREE_CAUSE_UNCOMMITTED : FREE_CAUSE_REMOVED});
}

TreeLoader::TreeLoader(Tree& tree) : tree_(tree) {
  directories_[NodeId::kRoot].node = &tree.root();
  directories_[NodeId::kTrash].node = &tree.trash();
}

TreeLoader::Directory& TreeLoader::DirectoryFor(NodeId id) {
  Directory& directory = directories_[id];
  if (directory.node == nullptr) {
    directory.unlinked = std::make_unique<Node>(Node{.id = id, .content = Node::Entries()});
    directory.node = directory.unlinked.get();
  }
  return directory;
}

absl::Status TreeLoader::Add(std::string_view key, std::string_view value) {
  key.remove_prefix(kNodePrefix.size());
  if (key.size() <= kIdBytes || !Parse(value, record_) ||
      record_.storage_class() > StorageClass_MAX) {
    return absl::DataLossError("the record of a node cannot be read");
  }
  const NodeId id{record_.id()};
  if (id == NodeId::kRoot) {
    tree_.root().modified_ns = record_.modified_ns();
    return absl::OkStatus();
  }
  std::unique_ptr<Node> node =
      record_.is_directory()
          ? std::move(DirectoryFor(id).unlinked)
          : std::make_unique<Node>(Node{.id = id, .content = ExtentsOf(record_)});
  if (node == nullptr)
    return absl::DataLossError(absl::StrCat("node ", Raw(id), " is there twice"));
  node->name.assign(key.begin() + kIdBytes, key.end());
  node->modified_ns = record_.modified_ns();
  node->storage_class = static_cast<StorageClass>(record_.storage_class());
  tree_.Link(std::move(node), *DirectoryFor(NodeId{DecodeId(key)}).node);
  return absl::OkStatus();
}

absl::Status TreeLoader::Finish(uint64_t nodes) {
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
  if (reached == nodes && read == nodes) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("it should have ", nodes, " nodes, but has ", read,
                                          ", of which ", reached, " are in the tree"));
}

}  // namespace namenode
