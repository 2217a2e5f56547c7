// The calls that change the namespace without a lease. A Path points into its request, which lives
// until the call is answered.

#include <utility>

#include "services/namenode/server/leader.h"
#include "services/namenode/server/service.h"
#include "services/namenode/server/tree/lookup.h"
#include "services/namenode/server/tree/operations.h"

namespace namenode {

absl::Status NameNodeService::Mkdir(Context& context, const MkdirRequest& request,
                                    Attributes& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  absl::StatusOr<Path> path = Path::Parse(request.path());
  if (!path.ok()) return path.status();
  return (*leader)->committer().Submit(
      context, [&, path = *std::move(path)](Transaction& transaction) {
        const absl::StatusOr<Node*> made = namenode::Mkdir(transaction, path, request.parents());
        if (!made.ok()) return Cannot("make directory", QuotePath(request.path()), made.status());
        Describe(**made, reply);
        return absl::OkStatus();
      });
}

absl::Status NameNodeService::Create(Context& context, const CreateRequest& request,
                                     Attributes& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  absl::StatusOr<Path> path = Path::Parse(request.path());
  if (!path.ok()) return path.status();
  return (*leader)->committer().Submit(
      context, [&, path = *std::move(path)](Transaction& transaction) {
        const absl::StatusOr<Node*> made = namenode::Create(transaction, path, request.touch());
        if (!made.ok()) return Cannot("create", QuotePath(request.path()), made.status());
        Describe(**made, reply);
        return absl::OkStatus();
      });
}

absl::Status NameNodeService::Rename(Context& context, const RenameRequest& request,
                                     RenameReply& /*reply*/) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  absl::StatusOr<Path> from = Path::Parse(request.from());
  if (!from.ok()) return from.status();
  absl::StatusOr<Path> to = Path::Parse(request.to());
  if (!to.ok()) return to.status();
  return (*leader)->committer().Submit(context, [&, from = *std::move(from),
                                                 to = *std::move(to)](Transaction& transaction) {
    const absl::Status moved = namenode::Rename(transaction, from, to, request.into_directory());
    return moved.ok() ? moved
                      : Cannot("move", QuotePath(request.from()) + " to " + QuotePath(request.to()),
                               moved);
  });
}

absl::Status NameNodeService::Remove(Context& context, const RemoveRequest& request,
                                     RemoveReply& /*reply*/) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  absl::StatusOr<Path> path = Path::Parse(request.path());
  if (!path.ok()) return path.status();
  return (*leader)->committer().Submit(
      context, [&, path = *std::move(path)](Transaction& transaction) {
        const absl::Status removed = namenode::Remove(transaction, path, request.recursive());
        return removed.ok() ? removed : Cannot("remove", QuotePath(request.path()), removed);
      });
}

absl::Status NameNodeService::SetReplicas(Context& context, const SetReplicasRequest& request,
                                          SetReplicasReply& /*reply*/) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  absl::StatusOr<Path> path = Path::Parse(request.path());
  if (!path.ok()) return path.status();
  if (request.replicas() == 0 || request.replicas() > kMaxReplicas)
    return BadReplicasError(request.replicas());
  return (*leader)->committer().Submit(
      context, [&, path = *std::move(path)](Transaction& transaction) {
        const absl::StatusOr<Node*> file = FindFile(transaction.tree(), path);
        if (!file.ok())
          return Cannot("set the replicas of", QuotePath(request.path()), file.status());
        transaction.SetReplicas(**file, static_cast<int>(request.replicas()));
        return absl::OkStatus();
      });
}

}  // namespace namenode
