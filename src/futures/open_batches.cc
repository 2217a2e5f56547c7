#include "src/futures/open_batches.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace darpc::internal {
namespace {

constinit thread_local uint64_t batches_opened = 0;
thread_local std::vector<OpenBatch> batches;

void Send(OpenBatch& batch) {
  if (batch.first != nullptr)
    batch.target->Submit(*std::exchange(batch.first, nullptr), std::exchange(batch.count, 0));
}

void End(std::vector<OpenBatch>::iterator batch) {
  OpenBatch ended = *batch;
  batches.erase(batch);
  open_batches = batches;
  Send(ended);
}

}  // namespace

constinit thread_local std::span<OpenBatch> open_batches;

void BeginBatch(const Batch& owner, BatchTarget& target) {
  batches.push_back({&owner, BatchMark{batches_opened++}, &target, Loop::Current()});
  open_batches = batches;
}

void EndBatch(const Batch& owner) {
  const auto batch = std::ranges::find(batches, &owner, &OpenBatch::owner);
  if (batch != batches.end()) End(batch);
}

void SendOpenBatches() {
  // NOLINTNEXTLINE(modernize-loop-convert): sending on a Loop that has stopped runs callbacks.
  for (size_t i = 0; i < open_batches.size(); ++i) Send(open_batches[i]);
}

BatchMark MarkBatches() { return BatchMark{batches_opened}; }

void EndBatchesSince(BatchMark mark) {
  while (!open_batches.empty() && open_batches.back().opened >= mark) End(batches.end() - 1);
}

}  // namespace darpc::internal
