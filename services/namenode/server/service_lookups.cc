// The calls of those who look names up and read files.

#include <algorithm>

#include "services/namenode/server/leader.h"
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

}  // namespace

absl::Status NameNodeService::Ping(Context& context, const PingRequest& /*request*/,
                                   PingReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  reply.set_namespace_id(Raw((*leader)->namespace_id()));
  return absl::OkStatus();
}

// The StatBatcher checks that the Leader is current.
absl::Status NameNodeService::Stat(Context& context, const StatRequest& request,
                                   Attributes& reply) {
  const PeerInfo& peer = PeerInfo::Of(context);
  if (peer.leader == nullptr) return peer.why_no_leader;
  return peer.leader->stats().Add(context, request, reply);
}

absl::Status NameNodeService::List(Context& context, const ListRequest& request, ListReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  const absl::StatusOr<Path> path = Path::Parse(request.path());
  if (!path.ok()) return path.status();
  const auto lock = (*leader)->lock().Read(context.core());
  const absl::StatusOr<Node*> directory = FindDirectory((*leader)->tree(), *path);
  if (!directory.ok()) return Cannot("list", QuotePath(request.path()), directory.status());
  FillPage(**directory, request, reply);
  return absl::OkStatus();
}

absl::Status NameNodeService::Locate(Context& context, const LocateRequest& request,
                                     LocateReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  const absl::StatusOr<Path> path = Path::Parse(request.path());
  if (!path.ok()) return path.status();
  const auto lock = (*leader)->lock().Read(context.core());
  const absl::StatusOr<Node*> file = FindFile((*leader)->tree(), *path);
  if (!file.ok()) return Cannot("read", QuotePath(request.path()), file.status());

  const PeerInfo& peer = PeerInfo::Of(context);
  if (request.reader() != 0) {
    (*leader)->readers().Open(peer.id, ReaderTable::ReaderId{request.reader()}, (*file)->id);
  }
  reply.set_namespace_id(Raw((*leader)->namespace_id()));
  reply.set_replicas((*file)->replicas);
  Describe(**file, *reply.mutable_attributes());
  (*leader)->datanodes().Locate(**file, request.offset(), peer, reply);
  return absl::OkStatus();
}

absl::Status NameNodeService::CloseReader(Context& context, const CloseReaderRequest& request,
                                          CloseReaderReply& /*reply*/) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  (*leader)->readers().Close(PeerInfo::Of(context).id, ReaderTable::ReaderId{request.reader()});
  return absl::OkStatus();
}

absl::Status NameNodeService::FindBlock(Context& context, const FindBlockRequest& request,
                                        FindBlockReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  if (NamespaceId{request.namespace_id()} != (*leader)->namespace_id()) return absl::OkStatus();
  (*leader)->datanodes().FindBlock({DatanodeId{request.datanode_id()}, BlockId{request.block_id()}},
                                   PeerInfo::Of(context), reply);
  return absl::OkStatus();
}

absl::Status NameNodeService::ReportBadCopy(Context& context, const ReportBadCopyRequest& request,
                                            ReportBadCopyReply& /*reply*/) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  if (NamespaceId{request.namespace_id()} != (*leader)->namespace_id()) return absl::OkStatus();
  (*leader)->datanodes().ReportBadCopy(
      {DatanodeId{request.datanode_id()}, BlockId{request.block_id()}});
  return absl::OkStatus();
}

}  // namespace namenode
