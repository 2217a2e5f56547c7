// The calls of an operator.

#include "services/namenode/server/leader.h"
#include "services/namenode/server/service.h"

namespace namenode {

absl::Status NameNodeService::GetUsage(Context& context, const GetUsageRequest& /*request*/,
                                       Usage& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  const size_t leases = (*leader)->leases().size();  // This ends those that have expired.
  reply = (*leader)->GetUsage();
  reply.set_leases(leases);
  reply.set_clients(admission_.clients());
  return absl::OkStatus();
}

absl::Status NameNodeService::ScanBlocks(Context& context, const ScanBlocksRequest& request,
                                         ScanBlocksReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  const auto lock = (*leader)->lock().Read(context.core());
  (*leader)->datanodes().ScanBlocks((*leader)->tree(), BlockId{request.after()}, reply);
  return absl::OkStatus();
}

absl::Status NameNodeService::Discard(Context& context, const DiscardRequest& request,
                                      DiscardReply& /*reply*/) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  return (*leader)->datanodes().Discard(request);
}

absl::Status NameNodeService::Retire(Context& context, const RetireRequest& request,
                                     RetireReply& /*reply*/) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  return (*leader)->committer().Submit(
      context, [&request, &datanodes = (*leader)->datanodes()](Transaction& /*transaction*/) {
        return datanodes.Retire(request);
      });
}

absl::Status NameNodeService::Forget(Context& context, const ForgetRequest& request,
                                     ForgetReply& /*reply*/) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  return (*leader)->committer().Submit(
      context, [&request, &datanodes = (*leader)->datanodes()](Transaction& /*transaction*/) {
        return datanodes.Forget(request);
      });
}

absl::Status NameNodeService::Rebalance(Context& context, const RebalanceRequest& request,
                                        RebalanceReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  reply = (*leader)->datanodes().Rebalance(BlockId{request.after()});
  return absl::OkStatus();
}

absl::Status NameNodeService::ReadBackup(Context& context, const ReadBackupRequest& request,
                                         ReadBackupReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  return (*leader)->backups().Read(context, request, reply);
}

}  // namespace namenode
