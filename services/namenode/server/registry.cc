#include "services/namenode/server/registry.h"

#include <utility>

namespace namenode {
namespace {

constexpr absl::Duration kHeartbeatInterval = absl::Seconds(1);

}  // namespace

absl::Status RegistryService::Register(darpc::Context& context, const RegisterRequest& request,
                                       RegisterReply& reply) {
  const ClientId connection = Visitor::Of(context).id;
  return parts_.committer.Answer(context, [&, this, connection](Transaction& transaction) {
    absl::Status registered = parts_.datanodes.Register(connection, request, parts_.namespace_id);
    if (registered.ok()) transaction.Remember(request.datanode());
    reply.set_namespace_id(Raw(parts_.namespace_id));
    reply.set_keeps_history(true);
    return registered;
  });
}

absl::Status RegistryService::ReportBlocks(darpc::Context& context,
                                           const ReportBlocksRequest& request,
                                           ReportBlocksReply& reply) {
  return parts_.datanodes.TakeReport(Visitor::Of(context).id, request, reply);
}

absl::Status RegistryService::Heartbeat(darpc::Context& context, const HeartbeatRequest& request,
                                        HeartbeatReply& reply) {
  const ClientId connection = Visitor::Of(context).id;
  parts_.leases.EndExpired();
  absl::StatusOr<darpc::Future<>> work = parts_.datanodes.Hear(connection, request);
  if (!work.ok()) co_return work.status();
  // The close hook of a datanode that has died waits for this answer.
  context.OnCancel([this, connection] { parts_.datanodes.Wake(connection); });
  (co_await darpc::WhenAny(*std::move(work), context.core().Sleep(kHeartbeatInterval)))
      .IgnoreError();
  co_return parts_.datanodes.Answer(connection, reply);
}

}  // namespace namenode
