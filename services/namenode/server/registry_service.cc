#include "services/namenode/server/registry_service.h"

#include <utility>

namespace namenode {
namespace {

constexpr absl::Duration kHeartbeatInterval = absl::Seconds(1);

}  // namespace

absl::Status RegistryService::Register(darpc::Context& context, const RegisterRequest& request,
                                       RegisterReply& reply) {
  const ClientId connection = PeerInfo::Of(context).id;
  return components_.committer.Submit(context, [&, this, connection](Transaction& transaction) {
    absl::Status registered =
        components_.datanodes.Register(connection, request, components_.namespace_id);
    if (registered.ok()) transaction.AddDatanode(request.datanode());
    reply.set_namespace_id(Raw(components_.namespace_id));
    reply.set_keeps_history(true);
    return registered;
  });
}

absl::Status RegistryService::ReportBlocks(darpc::Context& context,
                                           const ReportBlocksRequest& request,
                                           ReportBlocksReply& reply) {
  return components_.datanodes.HandleBlockReport(PeerInfo::Of(context).id, request, reply);
}

absl::Status RegistryService::Heartbeat(darpc::Context& context, const HeartbeatRequest& request,
                                        HeartbeatReply& reply) {
  const ClientId connection = PeerInfo::Of(context).id;
  components_.leases.EndExpired();
  absl::StatusOr<darpc::Future<>> work = components_.datanodes.HandleHeartbeat(connection, request);
  if (!work.ok()) co_return work.status();
  // The close hook of a datanode that has died waits for this answer.
  context.OnCancel([this, connection] { components_.datanodes.WakeHeartbeat(connection); });
  (co_await darpc::WhenAny(*std::move(work), context.core().Sleep(kHeartbeatInterval)))
      .IgnoreError();
  co_return components_.datanodes.FillHeartbeatReply(connection, reply);
}

}  // namespace namenode
