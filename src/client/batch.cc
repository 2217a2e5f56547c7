#include "darpc/batch.h"

#include <algorithm>
#include <span>
#include <vector>

#include "src/client/batch.h"
#include "src/client/call.h"
#include "src/client/channel_impl.h"
#include "src/client/per_core_channels.h"

namespace darpc {
namespace internal {
namespace {

constinit thread_local uint64_t batches_opened = 0;
thread_local std::vector<OpenBatch> batches;  // The outermost first.

// The same, for each call to read: a use of the vector checks whether this thread has made it yet.
constinit thread_local std::span<OpenBatch> open_batches;

void EndBatch(std::vector<OpenBatch>::iterator batch) {
  OpenBatch ended = *batch;
  batches.erase(batch);
  open_batches = batches;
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

OpenBatch* FindBatch(const ChannelImpl& channel) {
  for (OpenBatch& batch : open_batches) {
    if (batch.channel == &channel && batch.holding == Loop::Current()) return &batch;
  }
  return nullptr;
}

void SendBatches() {
  // NOLINTNEXTLINE(modernize-loop-convert): sending on a Loop that has stopped runs callbacks.
  for (size_t i = 0; i < open_batches.size(); ++i) open_batches[i].Send();
}

BatchMark MarkBatches() { return BatchMark{batches_opened}; }

void EndBatchesSince(BatchMark mark) {
  while (!open_batches.empty() && open_batches.back().opened >= mark) EndBatch(batches.end() - 1);
}

}  // namespace internal

Batch::Batch(const Channel& channel)
    : channel_(internal::PrivateAccess::Make<Channel>(internal::LocalImplOf(channel))) {
  internal::batches.push_back({this, internal::BatchMark{internal::batches_opened++},
                               internal::PrivateAccess::ImplOf(channel_).get(),
                               internal::Loop::Current(), nullptr, nullptr});
  internal::open_batches = internal::batches;
}

Batch::~Batch() {
  const auto open = std::ranges::find(internal::batches, this, &internal::OpenBatch::owner);
  if (open != internal::batches.end()) internal::EndBatch(open);
}

}  // namespace darpc
