#pragma once

#include "services/namenode/proto/namenode.darpc.h"
#include "services/namenode/server/parts.h"

namespace namenode {

// What datanodes call.
class RegistryService final : public RegistryRpc::Service {
 public:
  explicit RegistryService(const Parts& parts) : parts_(parts) {}

 private:
  absl::Status Register(darpc::Context& context, const RegisterRequest& request,
                        RegisterReply& reply) override;
  absl::Status ReportBlocks(darpc::Context& context, const ReportBlocksRequest& request,
                            ReportBlocksReply& reply) override;
  absl::Status Heartbeat(darpc::Context& context, const HeartbeatRequest& request,
                         HeartbeatReply& reply) override;

  const Parts parts_;
};

}  // namespace namenode
