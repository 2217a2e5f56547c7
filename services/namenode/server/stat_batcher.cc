#include "services/namenode/server/stat_batcher.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "services/namenode/common/messages.h"

namespace namenode {

absl::Status StatBatcher::Add(darpc::Context& context, const StatRequest& request,
                              Attributes& reply) {
  absl::StatusOr<Path> path = Path::Parse(request.path());
  if (!path.ok()) return path.status();
  const darpc::Core& core = context.core();
  Batch& batch = batches_[core];
  // Work that a handler posts to its own core runs at the end of the same poll round.
  if (batch.calls.empty()) core.Post([this, &core] { AnswerAll(core); });
  batch.paths.push_back(*std::move(path));
  batch.calls.push_back({request.path(), &reply, context.Defer()});
  if (batch.calls.size() == kLookupBatchSize) AnswerAll(core);
  return absl::OkStatus();
}

void StatBatcher::AnswerAll(const darpc::Core& core) {
  Batch& batch = batches_[core];
  const absl::Cleanup clear = [&batch] {
    batch.paths.clear();
    batch.calls.clear();
  };
  if (batch.calls.empty()) return;
  if (!is_leader_()) {
    for (Call& call : batch.calls) call.responder.Finish(NotLeadingError());
    return;
  }
  const auto lock = lock_.Read(core);
  FindEach(tree_, batch.paths, [&](size_t i, const absl::StatusOr<const Node*>& node) {
    Call& call = batch.calls[i];
    if (!node.ok())
      return call.responder.Finish(Cannot("find", QuotePath(call.path), node.status()));
    Describe(**node, *call.reply);
    call.responder.Finish();
  });
}

}  // namespace namenode
