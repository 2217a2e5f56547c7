// The calls that this thread is holding back in a `darpc::Batch`. Futures know of them, because a
// thread has to send those calls before it waits for anything.
#pragma once

#include <cstdint>
#include <span>

#include "src/loop/loop.h"

namespace darpc {
class Batch;
}

namespace darpc::internal {

class CallOperation;
enum class BatchMark : uint64_t;

// A channel, as a batch sees it.
class BatchTarget {
 public:
  // Takes a chain of `count` calls, which the channel itself has linked.
  virtual void Submit(CallOperation& first, int count) = 0;

 protected:
  ~BatchTarget() = default;
};

struct OpenBatch {
  const Batch* owner;
  BatchMark opened;
  BatchTarget* target;

  // The Loop that the thread held then. A callback that runs while it waits is not part of the
  // batch.
  const Loop* held_loop;

  CallOperation* first = nullptr;
  CallOperation* last = nullptr;
  int count = 0;
};

// The outermost comes first. This is a span, so that reading it needs no check of initialisation.
extern constinit thread_local std::span<OpenBatch> open_batches;

void BeginBatch(const Batch& owner, BatchTarget& target);

// Sends its calls, unless it has ended already.
void EndBatch(const Batch& owner);

// The batch that a call on `target` would join here and now, or null.
inline OpenBatch* FindBatch(const BatchTarget& target) {
  for (OpenBatch& batch : open_batches) {
    if (batch.target == &target && batch.held_loop == Loop::Current()) return &batch;
  }
  return nullptr;
}

// Sends the calls of every open batch, and leaves the batches open.
void SendOpenBatches();
inline void SendBatches() {
  if (!open_batches.empty()) SendOpenBatches();
}

// A coroutine uses these to end its own batches when it suspends.
BatchMark MarkBatches();
void EndBatchesSince(BatchMark mark);

}  // namespace darpc::internal
