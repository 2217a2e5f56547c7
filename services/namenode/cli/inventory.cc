#include "services/namenode/cli/inventory.h"

#include <algorithm>
#include <set>
#include <utility>

#include "services/namenode/cli/format.h"
#include "services/namenode/common/path.h"

namespace namenode {

Datanode DatanodeWithId(const google::protobuf::RepeatedPtrField<Datanode>& datanodes,
                        DatanodeId id) {
  const auto found = std::ranges::find(datanodes, Raw(id), &Datanode::id);
  if (found != datanodes.end()) return *found;
  Datanode unknown;
  unknown.set_id(Raw(id));
  return unknown;
}

bool AnswersTo(const Datanode& datanode, const std::string& name) {
  return name == FormatId(datanode.id()) || name == datanode.address() ||
         datanode.address().ends_with("://" + name);
}

absl::Status NoSuchDatanodeError(const std::string& name) {
  return absl::NotFoundError("no datanode has the address or id " + QuotePath(name) +
                             "; darpc-fs df lists them");
}

uint32_t CountHosts(const Usage& usage, StorageClass storage_class) {
  std::set<std::string> hosts;
  for (const Datanode& datanode : usage.datanodes()) {
    if (datanode.storage_class() == storage_class && !datanode.retiring() &&
        datanode.divergence() != DIVERGENCE_NAMESPACE) {
      hosts.insert(datanode.host());
    }
  }
  return static_cast<uint32_t>(hosts.size());
}

Inventory::Inventory(Client client, NamespaceId namespace_id, Datanode datanode)
    : client_(std::move(client)), namespace_id_(namespace_id), datanode_(std::move(datanode)) {
  if (datanode_.address().empty()) {
    status_ = absl::UnavailableError("the NameNode has no address for it");
  }
  for (ListBlocksReply page = ListAfter(0); !page.blocks().empty();) {
    page = ListAfter(page.blocks().rbegin()->id());
  }
}

bool Inventory::gone() const {
  if (datanode_.storage_class() != STORAGE_CLASS_MEMORY) return false;
  const bool another_answers = absl::IsFailedPrecondition(status_);
  const bool nobody_listens =
      darpc::ConnectFailureOf(status_) == darpc::ConnectFailure::kNobodyListening;
  return another_answers || (nobody_listens && !datanode_.live());
}

std::optional<uint32_t> Inventory::MarkReferenced(BlockId block) {
  if (!blocks_.contains(block) && !StoredNow(block)) return std::nullopt;
  Listed& listed = blocks_[block];
  listed.referenced = true;
  return listed.bytes;
}

std::vector<BlockId> Inventory::Unreferenced() const {
  std::vector<BlockId> unreferenced;
  for (const auto& [block, listed] : blocks_) {
    if (!listed.referenced) unreferenced.push_back(block);
  }
  return unreferenced;
}

std::optional<uint32_t> Inventory::StoredNow(BlockId block) {
  const ListBlocksReply page = ListAfter(Raw(block) - 1);
  if (page.blocks().empty() || page.blocks(0).id() != Raw(block)) return std::nullopt;
  return page.blocks(0).bytes();
}

ListBlocksReply Inventory::ListAfter(uint64_t after) {
  if (!status_.ok()) return {};
  ListBlocksRequest request;
  request.set_namespace_id(Raw(namespace_id_));
  request.set_datanode_id(datanode_.id());
  request.set_after(after);
  ListBlocksReply page;
  const absl::StatusOr<darpc::Channel> channel = client_.ChannelTo(datanode_);
  status_ = channel.ok()
                ? DataNodeRpc::Stub(*channel)
                      .ListBlocks(request, &page, {.timeout = client_.call_options().timeout})
                      .Get()
                : channel.status();
  for (const ListBlocksReply::Stored& stored : page.blocks()) {
    if (std::exchange(after, stored.id()) >= stored.id()) {
      status_ = absl::InternalError("it lists its blocks out of order, so it is faulty");
    }
    blocks_[BlockId{stored.id()}].bytes = stored.bytes();
  }
  if (!status_.ok()) page.Clear();
  return page;
}

}  // namespace namenode
