#pragma once

#include "darpc/namenode/namenode.darpc.h"
#include "services/namenode/server/admission.h"

namespace namenode {

// The service that clients call. The NameNode owns it, and it runs on every core. Each call goes to
// the Leader of its connection. A lookup is answered on the core that received it, and a mutation
// by the Committer.
class NameNodeService final : public NameNodeRpc::Service {
 public:
  explicit NameNodeService(const Admission& admission) : admission_(admission) {}

 private:
  using Context = darpc::Context;

  // service_lookups.cc
  absl::Status Ping(Context& context, const PingRequest& request, PingReply& reply) override;
  absl::Status Stat(Context& context, const StatRequest& request, Attributes& reply) override;
  absl::Status List(Context& context, const ListRequest& request, ListReply& reply) override;
  absl::Status Locate(Context& context, const LocateRequest& request, LocateReply& reply) override;
  absl::Status CloseReader(Context& context, const CloseReaderRequest& request,
                           CloseReaderReply& reply) override;
  absl::Status FindBlock(Context& context, const FindBlockRequest& request,
                         FindBlockReply& reply) override;
  absl::Status ReportBadCopy(Context& context, const ReportBadCopyRequest& request,
                             ReportBadCopyReply& reply) override;

  // service_mutations.cc
  absl::Status Mkdir(Context& context, const MkdirRequest& request, Attributes& reply) override;
  absl::Status Create(Context& context, const CreateRequest& request, Attributes& reply) override;
  absl::Status Rename(Context& context, const RenameRequest& request, RenameReply& reply) override;
  absl::Status Remove(Context& context, const RemoveRequest& request, RemoveReply& reply) override;
  absl::Status SetReplicas(Context& context, const SetReplicasRequest& request,
                           SetReplicasReply& reply) override;

  // service_writing.cc
  absl::Status Open(Context& context, const OpenRequest& request, Lease& reply) override;
  absl::Status AllocateBlock(Context& context, const AllocateBlockRequest& request,
                             AllocateBlockReply& reply) override;
  absl::Status Commit(Context& context, const CommitRequest& request, Attributes& reply) override;
  absl::Status Abandon(Context& context, const AbandonRequest& request,
                       AbandonReply& reply) override;
  absl::Status RenewLeases(Context& context, const RenewLeasesRequest& request,
                           RenewLeasesReply& reply) override;

  // service_operations.cc
  absl::Status GetUsage(Context& context, const GetUsageRequest& request, Usage& reply) override;
  absl::Status ScanBlocks(Context& context, const ScanBlocksRequest& request,
                          ScanBlocksReply& reply) override;
  absl::Status Discard(Context& context, const DiscardRequest& request,
                       DiscardReply& reply) override;
  absl::Status Retire(Context& context, const RetireRequest& request, RetireReply& reply) override;
  absl::Status Forget(Context& context, const ForgetRequest& request, ForgetReply& reply) override;
  absl::Status Rebalance(Context& context, const RebalanceRequest& request,
                         RebalanceReply& reply) override;
  absl::Status ReadBackup(Context& context, const ReadBackupRequest& request,
                          ReadBackupReply& reply) override;

  const Admission& admission_;
};

}  // namespace namenode
