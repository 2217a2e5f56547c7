#pragma once

#include <functional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "darpc/darpc.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/common/path.h"
#include "services/namenode/server/sharded_lock.h"
#include "services/namenode/server/tree/lookup.h"

namespace namenode {

// Answers together the Stat calls that reach a core in one poll round. In a large tree a lookup
// mostly waits for cache misses, which a batch overlaps. No call waits for a later round. The
// Leader owns it, and each core uses its own batch.
class StatBatcher {
 public:
  // `is_leader` reads the clock, so it is asked only once for each batch.
  StatBatcher(const Tree& tree, ShardedLock& lock, std::function<bool()> is_leader)
      : tree_(tree), lock_(lock), is_leader_(std::move(is_leader)) {}

  // The handler must return the result.
  absl::Status Add(darpc::Context& context, const StatRequest& request, Attributes& reply);

 private:
  struct Call {
    std::string_view path;
    Attributes* reply;
    darpc::Responder responder;
  };

  // `paths[i]` belongs to `calls[i]`.
  struct Batch {
    absl::InlinedVector<Path, kLookupBatchSize> paths;
    absl::InlinedVector<Call, kLookupBatchSize> calls;
  };

  void AnswerAll(const darpc::Core& core);

  const Tree& tree_;
  ShardedLock& lock_;
  const std::function<bool()> is_leader_;
  darpc::PerCore<Batch> batches_;
};

}  // namespace namenode
