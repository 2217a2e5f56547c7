// The calls that this thread is holding back.
#pragma once

namespace darpc::internal {

class Call;
class ChannelCore;
class Loop;

struct OpenBatch {
  void Add(Call& call);
  void Send();

  ChannelCore* channel;
  const Loop* holding;  // A callback that runs while the thread waits is not part of its batch.
  int depth;
  Call* first;
  Call* last;
};

// The batch that a call on `channel` would join here and now, or null.
OpenBatch* FindBatch(const ChannelCore& channel);

// To be called before the thread waits for anything.
void SendBatches();

}  // namespace darpc::internal
