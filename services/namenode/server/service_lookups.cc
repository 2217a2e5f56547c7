// The calls that change nothing.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "services/namenode/server/service.h"
#include "services/namenode/server/tree/lookup.h"

namespace namenode {
namespace {

// Upper bounds on the bytes of a ListReply outside its entries.
constexpr size_t kEntryFramingBytes = 3;  // A tag and a length.
constexpr size_t kMoreFlagBytes = 2;

void FillPage(const Node& directory, const ListRequest& request, ListReply& reply) {
  const size_t budget = request.max_bytes() == 0
                            ? kDefaultPageBytes
                            : std::min<size_t>(request.max_bytes(), kMaxPageBytes);
  size_t used = kMoreFlagBytes;
  const Node::Entries& entries = directory.entries();
  for (auto next = entries.upper_bound(std::string_view(request.after())); next != entries.end();
       ++next) {
    Entry& entry = *reply.add_entries();
    entry.mutable_name()->assign(View((*next)->name));
    Describe(**next, *entry.mutable_attributes());
    used += kEntryFramingBytes + entry.ByteSizeLong();
    if (used > budget && reply.entries_size() > 1) {
      reply.mutable_entries()->RemoveLast();
      return reply.set_more(true);
    }
  }
}

void FillBlocks(const Node& file, uint64_t offset, LocateReply& reply) {
  const Extents& extents = file.extents();
  size_t index = std::ranges::upper_bound(extents, offset, {}, &Extent::end) - extents.begin();
  for (; index < extents.size() && reply.blocks_size() < kMaxBlocksLocated; ++index) {
    Block& block = *reply.add_blocks();
    block.set_id(Raw(extents[index].block));
    block.set_datanode_id(Raw(extents[index].datanode));
    block.set_offset(file.StartOf(index));
    block.set_length(file.LengthOf(index));
    block.set_checksum(extents[index].checksum);
  }
}

}  // namespace

absl::Status NameNodeService::Ping(Context& /*context*/, const PingRequest& /*request*/,
                                   PingReply& reply) {
  reply.set_namespace_id(Raw(components_.namespace_id));
  return absl::OkStatus();
}

absl::Status NameNodeService::Stat(Context& context, const StatRequest& request,
                                   Attributes& reply) {
  return stats_.Add(context, request, reply);
}

absl::Status NameNodeService::List(Context& context, const ListRequest& request, ListReply& reply) {
  const absl::StatusOr<Path> path = Path::Parse(request.path());
  if (!path.ok()) return path.status();
  const auto lock = components_.lock.Read(context.core());
  const absl::StatusOr<Node*> directory = FindDirectory(components_.tree, *path);
  if (!directory.ok()) return Cannot("list", QuotePath(request.path()), directory.status());
  FillPage(**directory, request, reply);
  return absl::OkStatus();
}

absl::Status NameNodeService::Locate(Context& context, const LocateRequest& request,
                                     LocateReply& reply) {
  const absl::StatusOr<Path> path = Path::Parse(request.path());
  if (!path.ok()) return path.status();
  const auto lock = components_.lock.Read(context.core());
  const absl::StatusOr<Node*> file = FindFile(components_.tree, *path);
  if (!file.ok()) return Cannot("read", QuotePath(request.path()), file.status());
  reply.set_namespace_id(Raw(components_.namespace_id));
  Describe(**file, *reply.mutable_attributes());
  FillBlocks(**file, request.offset(), reply);
  absl::flat_hash_set<uint64_t> described;
  for (const Block& block : reply.blocks()) {
    if (!described.insert(block.datanode_id()).second) continue;
    components_.datanodes.Describe(DatanodeId{block.datanode_id()}, *reply.add_datanodes());
  }
  return absl::OkStatus();
}

absl::Status NameNodeService::FindBlock(Context& /*context*/, const FindBlockRequest& request,
                                        FindBlockReply& reply) {
  if (NamespaceId{request.namespace_id()} != components_.namespace_id) return absl::OkStatus();
  const DatanodeId datanode{request.datanode_id()};
  reply.set_state(components_.datanodes.StateOf({datanode, BlockId{request.block_id()}}));
  if (!components_.datanodes.Describe(datanode, *reply.mutable_datanode())) reply.clear_datanode();
  return absl::OkStatus();
}

absl::Status NameNodeService::GetUsage(Context& context, const GetUsageRequest& /*request*/,
                                       Usage& reply) {
  reply.set_namespace_id(Raw(components_.namespace_id));
  reply.set_clients(components_.admission.clients());
  reply.set_leases(components_.leases.size());
  components_.datanodes.DescribeAll(reply);
  const auto lock = components_.lock.Read(context.core());
  reply.set_files(components_.tree.files());
  reply.set_directories(components_.tree.directories());
  return absl::OkStatus();
}

}  // namespace namenode
