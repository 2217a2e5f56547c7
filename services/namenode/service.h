#pragma once

#include "services/namenode/namenode.darpc.h"
#include "services/namenode/tree.h"

namespace namenode {

// Serves a Tree, which must outlive it. Its handlers may run on any number of threads.
class NameNodeService final : public NameNodeRpc::Service {
 public:
  explicit NameNodeService(Tree& tree) : tree_(tree) {}

  absl::Status Mkdir(darpc::Context& context, const MkdirRequest& request,
                     Attributes& reply) override;
  absl::Status Create(darpc::Context& context, const CreateRequest& request,
                      Attributes& reply) override;
  absl::Status Stat(darpc::Context& context, const StatRequest& request,
                    Attributes& reply) override;
  absl::Status List(darpc::Context& context, const ListRequest& request, ListReply& reply) override;
  absl::Status Rename(darpc::Context& context, const RenameRequest& request,
                      RenameReply& reply) override;
  absl::Status Remove(darpc::Context& context, const RemoveRequest& request,
                      RemoveReply& reply) override;

 private:
  Tree& tree_;
};

}  // namespace namenode
