// The calls of a file's writer.

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/server/leader.h"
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
  return datanodes.HasBlockOnDisk(file) ? STORAGE_CLASS_DISK : STORAGE_CLASS_ANY;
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

// A file keeps its number of copies, unless a replacement moves it to the other storage class.
int ChooseReplicas(const OpenRequest& request, const Node* present, bool changes_class) {
  if (request.replicas() != 0) return static_cast<int>(request.replicas());
  return present != nullptr && !changes_class ? present->replicas : 0;
}

// The edits come last, so a failure changes nothing.
absl::StatusOr<LeaseManager::Target> OpenTarget(Transaction& transaction, Leader& leader,
                                                const Path& path, const OpenRequest& request) {
  const absl::StatusOr<Node*> found =
      FindUnleased(transaction.tree(), leader.leases(), path, request.mode());
  if (!found.ok()) return found.status();
  const StorageClass present =
      *found != nullptr ? ClassOf(**found, leader.datanodes()) : STORAGE_CLASS_ANY;
  const absl::StatusOr<StorageClass> storage_class = ChooseClass(request, present);
  if (!storage_class.ok()) return storage_class.status();
  const int replicas =
      ChooseReplicas(request, *found, present != STORAGE_CLASS_ANY && present != *storage_class);
  absl::Status room = leader.datanodes().CheckRoom(
      {*storage_class, request.writes_every_copy() ? replicas : 1}, request.expected_size());
  if (!room.ok()) return room;

  absl::StatusOr<Node*> file = request.mode() == WRITE_MODE_APPEND ? *found : nullptr;
  if (request.mode() == WRITE_MODE_CREATE) file = Create(transaction, path, /*touch=*/false);
  if (!file.ok()) return file.status();
  if (*file != nullptr) transaction.SetReplicas(**file, replicas);
  return LeaseManager::Target{.file = *file,
                              .path = path.ToString(),
                              .found = LeaseManager::Version::Of(*found),
                              .storage_class = *storage_class,
                              .replicas = replicas,
                              .writes_every_copy = request.writes_every_copy()};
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

absl::Status CheckCommit(const Tree& tree, const Node* file, std::span<const Placement> blocks,
                         const CommitRequest& request) {
  if (file == nullptr && !request.close()) {
    return absl::FailedPreconditionError("a file that replaces another is committed as it closes");
  }
  if (file != nullptr && !IsWithin(*file, tree.root())) return absl::AbortedError("it was removed");
  uint64_t size = file != nullptr ? file->size() : 0;
  for (const Placement& block : blocks) size += block.length;
  if (request.size() != size) {
    return absl::InvalidArgumentError(
        absl::StrCat("its blocks end at ", size, " bytes, not at ", request.size()));
  }
  return blocks.empty() ? absl::OkStatus() : tree.CheckRoom();
}

absl::Status CommitBlocks(Transaction& transaction, DatanodeManager& datanodes,
                          const LeaseManager::Target& target, std::span<const Placement> blocks,
                          const CommitRequest& request, Attributes& reply) {
  absl::Status valid = CheckCommit(transaction.tree(), target.file, blocks, request);
  if (!valid.ok()) return valid;
  const absl::StatusOr<Node*> found =
      target.file != nullptr ? target.file : ReplaceIfUnchanged(transaction, target);
  if (!found.ok()) return found.status();

  Node& file = **found;
  transaction.SetStorageClass(file, target.storage_class);
  if (file.replicas == 0) transaction.SetReplicas(file, target.replicas);
  if (!blocks.empty()) {
    if (file.replicas == 0) transaction.SetReplicas(file, DefaultReplicas(target.storage_class));
    Extents extents;
    for (uint64_t end = file.size(); const Placement& block : blocks) {
      datanodes.AddBlock(block, file, end, request.checksums(static_cast<int>(extents.size())));
      extents.push_back({block.block, end += block.length});
    }
    transaction.Append(file, std::move(extents));
    transaction.Touch(file);
  }
  Describe(file, reply);
  return absl::OkStatus();
}

}  // namespace

absl::Status NameNodeService::Open(Context& context, const OpenRequest& request, Lease& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  absl::StatusOr<Path> path = Path::Parse(request.path());
  if (!path.ok()) return path.status();
  if (!WriteMode_IsValid(request.mode()) || !StorageClass_IsValid(request.storage_class())) {
    return absl::InvalidArgumentError("the NameNode does not know that mode or storage class");
  }
  if (request.replicas() > kMaxReplicas) return BadReplicasError(request.replicas());
  const ClientId client = PeerInfo::Of(context).id;
  return (*leader)->committer().Submit(
      context, [&, &leader = **leader, client, path = *std::move(path)](Transaction& transaction) {
        const absl::Status quota = leader.leases().CheckQuota(client);
        absl::StatusOr<LeaseManager::Target> target =
            quota.ok() ? OpenTarget(transaction, leader, path, request) : quota;
        if (!target.ok()) {
          absl::Status refusal = Cannot("write", QuotePath(request.path()), target.status());
          if (absl::IsUnavailable(refusal)) refusal.SetPayload(kNoRoomYet, {});
          return refusal;
        }
        reply.set_size(target->file != nullptr ? target->file->size() : 0);
        reply.set_epoch(Raw(leader.leases().Grant(client, *std::move(target))));
        reply.set_term_ms(static_cast<uint32_t>(leader.leases().term().count()));
        reply.set_namespace_id(Raw(leader.namespace_id()));
        return absl::OkStatus();
      });
}

absl::Status NameNodeService::AllocateBlock(Context& context, const AllocateBlockRequest& request,
                                            AllocateBlockReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  return (*leader)->leases().Allocate(PeerInfo::Of(context), request, reply);
}

absl::Status NameNodeService::Commit(Context& context, const CommitRequest& request,
                                     Attributes& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  const ClientId client = PeerInfo::Of(context).id;
  return (*leader)->committer().Submit(
      context, [&, &leader = **leader, client](Transaction& transaction) {
        return leader.leases().Commit(client, request, [&](const auto& target, auto blocks) {
          return CommitBlocks(transaction, leader.datanodes(), target, blocks, request, reply);
        });
      });
}

absl::Status NameNodeService::Abandon(Context& context, const AbandonRequest& request,
                                      AbandonReply& /*reply*/) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  return (*leader)->leases().Abandon(PeerInfo::Of(context).id, Epoch{request.epoch()});
}

absl::Status NameNodeService::RenewLeases(Context& context, const RenewLeasesRequest& request,
                                          RenewLeasesReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  if (std::cmp_greater(request.epochs_size(), kMaxLeasesPerClient)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a client has at most ", kMaxLeasesPerClient, " leases"));
  }
  for (const uint64_t epoch : request.epochs()) {
    if (!(*leader)->leases().Renew(PeerInfo::Of(context).id, Epoch{epoch}).ok())
      reply.add_ended(epoch);
  }
  return absl::OkStatus();
}

}  // namespace namenode
