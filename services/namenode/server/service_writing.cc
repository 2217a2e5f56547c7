// The calls of a file's writer.

#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/server/service.h"
#include "services/namenode/tree/changes.h"
#include "services/namenode/tree/lookup.h"

namespace namenode {
namespace {

// A file that has a writer cannot be replaced by a second.
absl::Status CheckReplaceable(const Tree& tree, Leases& leases, const Path& path) {
  const absl::StatusOr<Node*> old = CheckReplace(tree, path);
  if (!old.ok() || *old == nullptr) return old.status();
  return leases.CheckUnleased(**old);
}

// Null for a file that appears only when it is closed.
absl::StatusOr<Node*> FileToWrite(Transaction& transaction, Leases& leases, const Path& path,
                                  WriteMode mode) {
  if (absl::Status free = leases.CheckUnleased(path.ToString()); !free.ok()) return free;
  if (mode == WRITE_MODE_CREATE) return Create(transaction, path, /*touch=*/false);
  if (mode == WRITE_MODE_REPLACE) {
    const absl::Status replaceable = CheckReplaceable(transaction.tree(), leases, path);
    return replaceable.ok() ? absl::StatusOr<Node*>(nullptr) : replaceable;
  }
  absl::StatusOr<Node*> file = FindFile(transaction.tree(), path);
  const absl::Status free = file.ok() ? leases.CheckUnleased(**file) : file.status();
  return free.ok() ? file : free;
}

absl::Status CheckCommit(const Tree& tree, const Node* file, const Extents& blocks,
                         const CommitRequest& request) {
  if (file == nullptr && !request.close()) {
    return absl::FailedPreconditionError("a file that replaces another is committed as it closes");
  }
  if (file != nullptr && !IsWithin(*file, tree.root())) return absl::AbortedError("it was removed");
  const uint64_t size =
      (file != nullptr ? file->size() : 0) + (blocks.empty() ? 0 : blocks.back().end);
  if (request.size() != size) {
    return absl::InvalidArgumentError(
        absl::StrCat("its blocks end at ", size, " bytes, not at ", request.size()));
  }
  if ((file != nullptr ? file->extents().size() : 0) + blocks.size() > kMaxBlocksPerFile) {
    return absl::OutOfRangeError(absl::StrCat("a file has at most ", kMaxBlocksPerFile, " blocks"));
  }
  return absl::OkStatus();
}

void Append(Transaction& transaction, Node& file, const Extents& blocks) {
  if (blocks.empty()) return;
  Extents extents;
  extents.reserve(file.extents().size() + blocks.size());
  extents.assign(file.extents().begin(), file.extents().end());
  for (const Extent& block : blocks) extents.emplace_back(block).end += file.size();
  transaction.SetExtents(file, std::move(extents));
  transaction.Touch(file);
}

}  // namespace

absl::Status NameNodeService::Open(Context& context, const OpenRequest& request, Lease& reply) {
  absl::StatusOr<Path> path = Path::Parse(request.path());
  if (!path.ok()) return path.status();
  if (!WriteMode_IsValid(request.mode()) || !StorageClass_IsValid(request.storage_class())) {
    return absl::InvalidArgumentError("the NameNode does not know that mode or storage class");
  }
  const ClientId client = Visitor::Of(context).id;
  return parts_.committer.Answer(
      context, [&, this, client, path = *std::move(path)](Transaction& transaction) {
        absl::Status fits = parts_.leases.CheckQuota(client);
        fits.Update(parts_.datanodes.CheckRoom(request.storage_class(), request.expected_size()));
        const absl::StatusOr<Node*> file =
            fits.ok() ? FileToWrite(transaction, parts_.leases, path, request.mode()) : fits;
        if (!file.ok()) return Cannot("write", Show(request.path()), file.status());
        reply.set_epoch(
            Raw(parts_.leases.Grant(client, {*file, path.ToString(), request.storage_class()})));
        reply.set_term_ms(static_cast<uint32_t>(parts_.leases.term().count()));
        reply.set_size(*file != nullptr ? (*file)->size() : 0);
        reply.set_namespace_id(Raw(parts_.namespace_id));
        return absl::OkStatus();
      });
}

absl::Status NameNodeService::AllocateBlock(Context& context, const AllocateBlockRequest& request,
                                            AllocateBlockReply& reply) {
  return parts_.leases.Allocate(Visitor::Of(context), request, reply);
}

absl::Status NameNodeService::Commit(Context& context, const CommitRequest& request,
                                     Attributes& reply) {
  const ClientId client = Visitor::Of(context).id;
  return parts_.committer.Answer(context, [&, this, client](Transaction& transaction) {
    return parts_.leases.Commit(client, request, [&](const auto& target, const Extents& blocks) {
      absl::Status sound = CheckCommit(transaction.tree(), target.file, blocks, request);
      if (!sound.ok()) return sound;
      absl::StatusOr<Node*> file = target.file;
      if (target.file == nullptr) file = Replace(transaction, *Path::Parse(target.path));
      if (!file.ok()) return file.status();
      Append(transaction, **file, blocks);
      Describe(**file, reply);
      return absl::OkStatus();
    });
  });
}

absl::Status NameNodeService::Abandon(Context& context, const AbandonRequest& request,
                                      AbandonReply& /*reply*/) {
  return parts_.leases.Abandon(Visitor::Of(context).id, Epoch{request.epoch()});
}

absl::Status NameNodeService::RenewLeases(Context& context, const RenewLeasesRequest& request,
                                          RenewLeasesReply& reply) {
  if (std::cmp_greater(request.epochs_size(), kMaxLeasesPerClient)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a client has at most ", kMaxLeasesPerClient, " leases"));
  }
  for (const uint64_t epoch : request.epochs()) {
    if (!parts_.leases.Renew(Visitor::Of(context).id, Epoch{epoch}).ok()) reply.add_ended(epoch);
  }
  return absl::OkStatus();
}

}  // namespace namenode
