#pragma once

#include "services/namenode/proto/namenode.darpc.h"
#include "services/namenode/server/components.h"
#include "services/namenode/server/stat_batcher.h"

namespace namenode {

// The service that clients call. The NameNode owns it, and it runs on every core. A lookup is
// answered on the core that received it, and a mutation by the Committer.
class NameNodeService final : public NameNodeRpc::Service {
 public:
  explicit NameNodeService(const Components& components) : components_(components) {}

 private:
  using Context = darpc::Context;

  // service_lookups.cc
  absl::Status Ping(Context& context, const PingRequest& request, PingReply& reply) override;
  absl::Status Stat(Context& context, const StatRequest& request, Attributes& reply) override;
  absl::Status List(Context& context, const ListRequest& request, ListReply& reply) override;
  absl::Status Locate(Context& context, const LocateRequest& request, LocateReply& reply) override;
  absl::Status FindBlock(Context& context, const FindBlockRequest& request,
                         FindBlockReply& reply) override;
  absl::Status GetUsage(Context& context, const GetUsageRequest& request, Usage& reply) override;

  // service_mutations.cc
  absl::Status Mkdir(Context& context, const MkdirRequest& request, Attributes& reply) override;
  absl::Status Create(Context& context, const CreateRequest& request, Attributes& reply) override;
  absl::Status Rename(Context& context, const RenameRequest& request, RenameReply& reply) override;
  absl::Status Remove(Context& context, const RemoveRequest& request, RemoveReply& reply) override;
  absl::Status Discard(Context& context, const DiscardRequest& request,
                       DiscardReply& reply) override;

  // service_writing.cc
  absl::Status Open(Context& context, const OpenRequest& request, Lease& reply) override;
  absl::Status AllocateBlock(Context& context, const AllocateBlockRequest& request,
                             AllocateBlockReply& reply) override;
  absl::Status Commit(Context& context, const CommitRequest& request, Attributes& reply) override;
  absl::Status Abandon(Context& context, const AbandonRequest& request,
                       AbandonReply& reply) override;
  absl::Status RenewLeases(Context& context, const RenewLeasesRequest& request,
                           RenewLeasesReply& reply) override;

  const Components components_;
  StatBatcher stats_{components_.tree, components_.lock};
};

}  // namespace namenode
