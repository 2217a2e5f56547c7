#pragma once

#include "darpc/namenode/namenode.darpc.h"

namespace namenode {

// The service that datanodes call. The NameNode owns it, and it runs on every core.
class RegistryService final : public RegistryRpc::Service {
  absl::Status Register(darpc::Context& context, const RegisterRequest& request,
                        RegisterReply& reply) override;
  absl::Status ReportBlocks(darpc::Context& context, const ReportBlocksRequest& request,
                            ReportBlocksReply& reply) override;
  absl::Status Heartbeat(darpc::Context& context, const HeartbeatRequest& request,
                         HeartbeatReply& reply) override;
  absl::Status ReportRepair(darpc::Context& context, const RepairResult& result,
                            ReportRepairReply& reply) override;
};

}  // namespace namenode
