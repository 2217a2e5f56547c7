#include "services/namenode/server/registry_service.h"

#include <utility>

#include "services/namenode/server/leader.h"

namespace namenode {
namespace {

constexpr absl::Duration kHeartbeatInterval = absl::Seconds(1);

}  // namespace

// It runs in the Committer, so that the datanode's record is durable before it gets a block.
absl::Status RegistryService::Register(darpc::Context& context, const RegisterRequest& request,
                                       RegisterReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  const ClientId connection = PeerInfo::Of(context).id;
  reply.set_namespace_id(Raw((*leader)->namespace_id()));
  reply.set_keeps_history(true);
  return (*leader)->committer().Submit(
      context, [&request, &leader = **leader, connection](Transaction& /*transaction*/) {
        return leader.datanodes().Register(connection, request, leader.namespace_id());
      });
}

absl::Status RegistryService::ReportBlocks(darpc::Context& context,
                                           const ReportBlocksRequest& request,
                                           ReportBlocksReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  return (*leader)->datanodes().HandleBlockReport(PeerInfo::Of(context).id, request, reply);
}

absl::Status RegistryService::Heartbeat(darpc::Context& context, const HeartbeatRequest& request,
                                        HeartbeatReply& reply) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) co_return leader.status();
  DatanodeManager& datanodes = (*leader)->datanodes();
  const ClientId connection = PeerInfo::Of(context).id;
  (*leader)->leases().EndExpired();
  absl::StatusOr<darpc::Future<>> work = datanodes.HandleHeartbeat(connection, request);
  if (!work.ok()) co_return work.status();

  // The close hook of a datanode that has died waits for this answer.
  context.OnCancel([&datanodes, connection] { datanodes.WakeHeartbeat(connection); });
  (co_await darpc::WhenAny(*std::move(work), context.core().Sleep(kHeartbeatInterval)))
      .IgnoreError();

  // Only a current leader may have blocks freed, and the term may have ended during the wait.
  const absl::Status filled = datanodes.FillHeartbeatReply(connection, reply);
  co_return (*leader)->IsCurrent() ? filled : NotLeadingError();
}

absl::Status RegistryService::ReportRepair(darpc::Context& context, const RepairResult& result,
                                           ReportRepairReply& /*reply*/) {
  const absl::StatusOr<Leader*> leader = Leader::Of(context);
  if (!leader.ok()) return leader.status();
  return (*leader)->datanodes().HandleRepairResult(PeerInfo::Of(context).id, result);
}

}  // namespace namenode
