#include "services/namenode/server/registry.h"

#include <utility>

#include "absl/strings/str_format.h"

namespace namenode {
namespace {

constexpr absl::Duration kHeartbeatInterval = absl::Seconds(1);

}  // namespace

absl::Status RegistryService::Register(darpc::Context& context, const RegisterRequest& request,
                                       RegisterReply& reply) {
  const NamespaceId theirs{request.namespace_id()};
  if (theirs != NamespaceId::kNone && theirs != parts_.namespace_id) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "the datanode has blocks of namespace %016x, but this NameNode serves %016x", Raw(theirs),
        Raw(parts_.namespace_id)));
  }
  const ClientId connection = Visitor::Of(context).id;
  return parts_.committer.Answer(context, [&, this, connection](Transaction& transaction) {
    absl::Status registered = parts_.datanodes.Register(connection, request.datanode());
    if (registered.ok()) transaction.Remember(request.datanode());
    reply.set_namespace_id(Raw(parts_.namespace_id));
    return registered;
  });
}

absl::Status RegistryService::ReportBlocks(darpc::Context& context,
                                           const ReportBlocksRequest& request,
                                           ReportBlocksReply& reply) {
  return parts_.datanodes.FindGarbage(Visitor::Of(context).id, request, reply);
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
  parts_.datanodes.ListToFree(connection, reply);
  co_return absl::OkStatus();
}

}  // namespace namenode
