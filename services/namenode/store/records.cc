#include "services/namenode/store/records.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "services/namenode/tree/changes.h"

namespace namenode {
namespace {

// Big-endian, so that keys sort as their ids do.
std::string KeyOf(std::string_view prefix, uint64_t id) {
  std::string key(prefix);
  for (size_t i = kIdBytes; i-- > 0;) key += static_cast<char>(id >> (8 * i));
  return key;
}

uint64_t IdIn(std::string_view bytes) {
  uint64_t id = 0;
  for (const unsigned char byte : bytes.substr(0, kIdBytes)) id = id << 8 | byte;
  return id;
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

std::string MarkKey(uint64_t commit) { return KeyOf(kMarkPrefix, commit); }

absl::Status CheckMark(std::string_view key, uint64_t last_commit) {
  const uint64_t commit = IdIn(key.substr(kMarkPrefix.size()));
  if (commit == last_commit) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("it has lost commits after number ", commit,
                                          ", though it has number ", last_commit,
                                          "; restore a copy"));
}

std::string DatanodeKey(DatanodeId id) { return KeyOf(kDatanodePrefix, Raw(id)); }

std::string NodeKey(NodeId parent, std::string_view name) {
  return KeyOf(kNodePrefix, Raw(parent)).append(name);
}

std::string NodeValue(const Node& node) {
  stored::Node record;
  record.set_id(Raw(node.id));
  record.set_is_directory(node.is_directory());
  record.set_modified_ns(node.modified_ns);
  for (size_t i = 0; !node.is_directory() && i < node.extents().size(); ++i) {
    stored::Node::Extent& extent = *record.add_extents();
    extent.set_block_id(Raw(node.extents()[i].block));
    extent.set_datanode_id(Raw(node.extents()[i].datanode));
    extent.set_length(node.LengthOf(i));
    extent.set_checksum(node.extents()[i].checksum);
  }
  return record.SerializeAsString();
}

TreeLoader::TreeLoader(Tree& tree) : tree_(tree) {
  directories_[NodeId::kRoot].node = &tree.root();
  directories_[NodeId::kTrash].node = &tree.trash();
}

TreeLoader::Directory& TreeLoader::DirectoryFor(NodeId id) {
  Directory& directory = directories_[id];
  if (directory.node == nullptr) {
    directory.awaited = std::make_unique<Node>(Node{.id = id, .content = Node::Entries()});
    directory.node = directory.awaited.get();
  }
  return directory;
}

absl::Status TreeLoader::Add(std::string_view key, std::string_view value) {
  key.remove_prefix(kNodePrefix.size());
  if (key.size() <= kIdBytes ||
      !record_.ParseFromArray(value.data(), static_cast<int>(value.size()))) {
    return absl::DataLossError("the record of a node cannot be read");
  }
  const NodeId id{record_.id()};
  if (id == NodeId::kRoot) {
    tree_.root().modified_ns = record_.modified_ns();
    return absl::OkStatus();
  }
  std::unique_ptr<Node> node =
      record_.is_directory()
          ? std::move(DirectoryFor(id).awaited)
          : std::make_unique<Node>(Node{.id = id, .content = ExtentsOf(record_)});
  if (node == nullptr)
    return absl::DataLossError(absl::StrCat("node ", Raw(id), " is there twice"));
  node->name.assign(key.begin() + kIdBytes, key.end());
  node->modified_ns = record_.modified_ns();
  tree_.Link(std::move(node), *DirectoryFor(NodeId{IdIn(key)}).node);
  return absl::OkStatus();
}

absl::Status TreeLoader::Finish(uint64_t nodes) {
  uint64_t reached = 1;
  for (std::vector<const Node*> pending = {&tree_.root(), &tree_.trash()}; !pending.empty();) {
    const Node& directory = *pending.back();
    pending.pop_back();
    reached += directory.entries().size();
    for (const Node* node : directory.entries()) {
      ExtendReach(*node);
      if (node->is_directory()) pending.push_back(node);
    }
  }
  const uint64_t read = tree_.files() + tree_.directories();
  if (reached == nodes && read == nodes) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("it should have ", nodes, " nodes, but has ", read,
                                          ", of which ", reached, " are in the tree"));
}

}  // namespace namenode
