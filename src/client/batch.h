// The calls that this thread is holding back.
#pragma once

#include <cstdint>

namespace darpc {
class Batch;
}

namespace darpc::internal {

class Call;
class ChannelImpl;
class Loop;
enum class BatchMark : uint64_t;

struct OpenBatch {
  void Add(Call& call);
  void Send();

  const Batch* owner;
  BatchMark opened;
  ChannelImpl* channel;
  const Loop* holding;  // A callback that runs while the thread waits is not part of its batch.
  Call* first;
  Call* last;
};

// The batch that a call on `channel` would join here and now, or null.
OpenBatch* FindBatch(const ChannelImpl& channel);

// To be called before the thread waits for anything.
void SendBatches();

// For a coroutine, whose Batches must not outlast its turn on this thread.
BatchMark MarkBatches();
void EndBatchesSince(BatchMark mark);

}  // namespace darpc::internal
