#include "darpc/batch.h"

#include <algorithm>
#include <vector>

#include "src/client/batch.h"
#include "src/client/call.h"
#include "src/client/channel_core.h"
#include "src/client/twins.h"

namespace darpc {
namespace internal {
namespace {

// The vector's first use on a thread is not free, and most threads have none.
constinit thread_local bool any_batch = false;
constinit thread_local uint64_t batches_opened = 0;
thread_local std::vector<OpenBatch> batches;  // The outermost first.

void EndBatch(std::vector<OpenBatch>::iterator batch) {
  OpenBatch ended = *batch;
  batches.erase(batch);
  any_batch = !batches.empty();
  ended.Send();
}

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
  // NOLINTNEXTLINE(modernize-loop-convert): sending on a Loop that has stopped runs callbacks.
  for (size_t i = 0; i < batches.size(); ++i) batches[i].Send();
}

BatchMark MarkBatches() { return BatchMark{batches_opened}; }

void EndBatchesSince(BatchMark mark) {
  while (any_batch && batches.back().opened >= mark) EndBatch(batches.end() - 1);
}

}  // namespace internal

Batch::Batch(const Channel& channel) : channel_(internal::LocalCoreOf(channel)) {
  internal::batches.push_back({this, internal::BatchMark{internal::batches_opened++},
                               CoreOf(channel_).get(), internal::Loop::Current(), nullptr,
                               nullptr});
  internal::any_batch = true;
}

Batch::~Batch() {
  const auto open = std::ranges::find(internal::batches, this, &internal::OpenBatch::owner);
  if (open != internal::batches.end()) internal::EndBatch(open);
}

}  // namespace darpc
