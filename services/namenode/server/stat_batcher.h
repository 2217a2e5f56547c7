#pragma once

#include <string_view>

#include "absl/container/inlined_vector.h"
#include "darpc/darpc.h"
#include "services/namenode/common/path.h"
#include "services/namenode/proto/namenode.pb.h"
#include "services/namenode/server/core_lock.h"
#include "services/namenode/server/tree/lookup.h"

namespace namenode {

// Answers together the Stat calls that reach a core in one poll round. In a large tree a lookup is
// mostly a wait for memory, and so they share that wait. None is held back for a later one.
class StatBatcher {
 public:
  StatBatcher(const Tree& tree, CoreLock& lock) : tree_(tree), lock_(lock) {}

  // For the handler to return.
  absl::Status Add(darpc::Context& context, const StatRequest& request, Attributes& reply);

 private:
  struct Call {
    std::string_view path;
    Attributes* reply;
    darpc::Responder responder;
  };

  // The two are in step.
  struct Batch {
    absl::InlinedVector<Path, kPathsFoundTogether> paths;
    absl::InlinedVector<Call, kPathsFoundTogether> calls;
  };

  void AnswerAll(const darpc::Core& core);

  const Tree& tree_;
  CoreLock& lock_;
  darpc::PerCore<Batch> batches_;
};

}  // namespace namenode
