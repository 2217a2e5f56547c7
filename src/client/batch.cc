#include "darpc/batch.h"

#include <vector>

#include "src/client/batch.h"
#include "src/client/call.h"
#include "src/client/channel_core.h"

namespace darpc {
namespace internal {
namespace {

// The vector's first use on a thread is not free, and most threads have none.
constinit thread_local bool any_batch = false;
thread_local std::vector<OpenBatch> batches;

}  // namespace

void OpenBatch::Add(Call& call) {
  call.next = nullptr;
  (first == nullptr ? first : last->next) = &call;
  last = &call;
}

void OpenBatch::Send() {
  if (first != nullptr) channel->Submit(*std::exchange(first, nullptr));
}

OpenBatch* FindBatch(const ChannelCore& channel) {
  if (!any_batch) return nullptr;
  for (OpenBatch& batch : batches) {
    if (batch.channel == &channel && batch.holding == Loop::Current()) return &batch;
  }
  return nullptr;
}

void SendBatches() {
  if (!any_batch) return;
  for (OpenBatch& batch : batches) batch.Send();
}

}  // namespace internal

Batch::Batch(const Channel& channel) : channel_(channel) {
  internal::ChannelCore& core = *CoreOf(channel_);
  if (internal::OpenBatch* open = internal::FindBatch(core)) {
    ++open->depth;
    return;
  }
  internal::batches.push_back({&core, internal::Loop::Current(), 1, nullptr, nullptr});
  internal::any_batch = true;
}

Batch::~Batch() {
  internal::OpenBatch& open = *internal::FindBatch(*CoreOf(channel_));
  if (--open.depth > 0) return;
  internal::OpenBatch ended = std::exchange(open, internal::batches.back());
  internal::batches.pop_back();
  internal::any_batch = !internal::batches.empty();
  ended.Send();
}

}  // namespace darpc
