// The calls of a file's writer.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/server/service.h"
#include "services/namenode/server/tree/lookup.h"
#include "services/namenode/server/tree/operations.h"

namespace namenode {
namespace {

// Returns the file at `path` if no other writer has it, or null if there is no file and `mode` does
// not need one.
absl::StatusOr<Node*> FindUnleased(const Tree& tree, LeaseManager& leases, const Path& path,
                                   WriteMode mode) {
  if (absl::Status free = leases.CheckUnleased(path.ToString()); !free.ok()) return free;
  if (mode == WRITE_MODE_CREATE) return nullptr;
  absl::StatusOr<Node*> file = (mode == WRITE_MODE_REPLACE ? CheckReplace : FindFile)(tree, path);
  if (!file.ok() || *file == nullptr) return file;
  const absl::Status free = leases.CheckUnleased(**file);
  return free.ok() ? file : free;
}

// A file of format 1 has no class on record, and may have blocks of both. One block on disk then
// makes it a disk file. Blocks in memory give it no class, since that release put them there
// unasked.
StorageClass ClassOf(const Node& file, DatanodeManager& datanodes) {
  if (file.storage_class != STORAGE_CLASS_ANY || file.extents().empty()) return file.storage_class;
  const auto is_in_memory = [&](const Extent& extent) {
    return datanodes.ClassOf(extent.datanode) == STORAGE_CLASS_MEMORY;
  };
  return std::ranges::all_of(file.extents(), is_in_memory) ? STORAGE_CLASS_ANY : STORAGE_CLASS_DISK;
}

absl::StatusOr<StorageClass> ChooseClass(const OpenRequest& request, StorageClass present) {
  const StorageClass named = request.storage_class();
  if (named == STORAGE_CLASS_ANY) return present;
  if (request.mode() != WRITE_MODE_APPEND || present == STORAGE_CLASS_ANY || present == named) {
    return named;
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "it is ", present == STORAGE_CLASS_DISK ? "on disk" : "in memory",
      ", and an append keeps a file's storage class; replace the file to change that"));
}

// The only edit comes last, so a failure changes nothing.
absl::StatusOr<LeaseManager::Target> OpenTarget(Transaction& transaction,
                                                const Components& components, const Path& path,
                                                const OpenRequest& request) {
  const absl::StatusOr<Node*> found =
      FindUnleased(transaction.tree(), components.leases, path, request.mode());
  if (!found.ok()) return found.status();
  const absl::StatusOr<StorageClass> storage_class = ChooseClass(
      request, *found != nullptr ? ClassOf(**found, components.datanodes) : STORAGE_CLASS_ANY);
  if (!storage_class.ok()) return storage_class.status();
  absl::Status room = components.datanodes.CheckRoom(*storage_class, request.expected_size());
  if (!room.ok()) return room;

  absl::StatusOr<Node*> file = request.mode() == WRITE_MODE_APPEND ? *found : nullptr;
  if (request.mode() == WRITE_MODE_CREATE) file = Create(transaction, path, /*touch=*/false);
  if (!file.ok()) return file.status();
  return LeaseManager::Target{*file, path.ToString(), LeaseManager::Version::Of(*found),
                              *storage_class};
}

// The lease on the path keeps other writers from opening it, but a rename of a file, or of any
// directory above it, can still move data there. The writer has not asked to destroy such data.
absl::StatusOr<Node*> ReplaceIfUnchanged(Transaction& transaction,
                                         const LeaseManager::Target& target) {
  const Path path = *Path::Parse(target.path);
  const absl::StatusOr<Node*> present = CheckReplace(transaction.tree(), path);
  if (!present.ok()) return present.status();
  const auto version = LeaseManager::Version::Of(*present);
  if (version.size > 0 && version != target.found) {
    return absl::AbortedError(
        "other data has been moved to that path since it was opened; open it again to replace "
        "that");
  }
  return Replace(transaction, path);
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
  return blocks.empty() ? absl::OkStatus() : tree.CheckRoom();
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
  const ClientId client = PeerInfo::Of(context).id;
  return components_.committer.Submit(
      context, [&, this, client, path = *std::move(path)](Transaction& transaction) {
        const absl::Status quota = components_.leases.CheckQuota(client);
        absl::StatusOr<LeaseManager::Target> target =
            quota.ok() ? OpenTarget(transaction, components_, path, request) : quota;
        if (!target.ok()) return Cannot("write", QuotePath(request.path()), target.status());
        reply.set_size(target->file != nullptr ? target->file->size() : 0);
        reply.set_epoch(Raw(components_.leases.Grant(client, *std::move(target))));
        reply.set_term_ms(static_cast<uint32_t>(components_.leases.term().count()));
        reply.set_namespace_id(Raw(components_.namespace_id));
        return absl::OkStatus();
      });
}

absl::Status NameNodeService::AllocateBlock(Context& context, const AllocateBlockRequest& request,
                                            AllocateBlockReply& reply) {
  return components_.leases.Allocate(PeerInfo::Of(context), request, reply);
}

absl::Status NameNodeService::Commit(Context& context, const CommitRequest& request,
                                     Attributes& reply) {
  const ClientId client = PeerInfo::Of(context).id;
  return components_.committer.Submit(context, [&, this, client](Transaction& transaction) {
    return components_.leases.Commit(
        client, request, [&](const auto& target, const Extents& blocks) {
          absl::Status valid = CheckCommit(transaction.tree(), target.file, blocks, request);
          if (!valid.ok()) return valid;
          absl::StatusOr<Node*> file = target.file;
          if (target.file == nullptr) file = ReplaceIfUnchanged(transaction, target);
          if (!file.ok()) return file.status();
          transaction.SetStorageClass(**file, target.storage_class);
          Append(transaction, **file, blocks);
          for (const Extent& block : blocks) components_.datanodes.NoteCommitting(block.datanode);
          Describe(**file, reply);
          return absl::OkStatus();
        });
  });
}

absl::Status NameNodeService::Abandon(Context& context, const AbandonRequest& request,
                                      AbandonReply& /*reply*/) {
  return components_.leases.Abandon(PeerInfo::Of(context).id, Epoch{request.epoch()});
}

absl::Status NameNodeService::RenewLeases(Context& context, const RenewLeasesRequest& request,
                                          RenewLeasesReply& reply) {
  if (std::cmp_greater(request.epochs_size(), kMaxLeasesPerClient)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a client has at most ", kMaxLeasesPerClient, " leases"));
  }
  for (const uint64_t epoch : request.epochs()) {
    if (!components_.leases.Renew(PeerInfo::Of(context).id, Epoch{epoch}).ok())
      reply.add_ended(epoch);
  }
  return absl::OkStatus();
}

}  // namespace namenode
