#pragma once

#include "services/namenode/proto/namenode.darpc.h"
#include "services/namenode/server/components.h"

namespace namenode {

// The service that datanodes call. The NameNode owns it, and it runs on every core.
class RegistryService final : public RegistryRpc::Service {
 public:
  explicit RegistryService(const Components& components) : components_(components) {}

 private:
  absl::Status Register(darpc::Context& context, const RegisterRequest& request,
                        RegisterReply& reply) override;
  absl::Status ReportBlocks(darpc::Context& context, const ReportBlocksRequest& request,
                            ReportBlocksReply& reply) override;
  absl::Status Heartbeat(darpc::Context& context, const HeartbeatRequest& request,
                         HeartbeatReply& reply) override;

  const Components components_;
};

}  // namespace namenode
