#include "src/loop/coroutine_queue.h"

#include <algorithm>
#include <utility>

namespace darpc::internal {
namespace {

// Two coroutines that keep waking each other must not starve the rest of their flow.
constexpr int kMostContinuationsInARow = 16;

}  // namespace

void CoroutineQueue::Push(CoroutineFlow& flow, CoroutineFlow::Resumption resumption,
                          const CoroutineFlow* waker) {
  if (flow.size() == 0) {
    flow.is_new_ = flows_.HasBeenIdle(flow);
    if (flow.is_new_) ++new_flows_;
    flows_.AddInOrder(flow);
  }
  (waker == &flow ? flow.continuations_ : flow.ready_).push_back(std::move(resumption));
  ++size_;
}

CoroutineFlow::Resumption CoroutineQueue::Pop(CoroutineFlow& flow) {
  const bool continues =
      flow.ready_.empty() ||
      (!flow.continuations_.empty() && flow.continuations_in_a_row_ < kMostContinuationsInARow);
  flow.continuations_in_a_row_ =
      continues ? std::min(flow.continuations_in_a_row_ + 1, kMostContinuationsInARow) : 0;
  std::list<CoroutineFlow::Resumption>& list = continues ? flow.continuations_ : flow.ready_;
  CoroutineFlow::Resumption first = std::move(list.front());
  list.pop_front();
  --size_;
  if (std::exchange(flow.is_new_, false)) --new_flows_;
  if (flow.size() == 0) flows_.Remove(flow);
  return first;
}

bool CoroutineQueue::CountResumption(CoroutineFlow& flow, const Clock& clock) {
  if (!slice_.CountTask()) return true;
  const TimeSlice::Lap lap = slice_.EndLap(clock.Now());
  recent_laps_.Add(lap);
  flows_.Charge(flow, lap);
  return !slice_.over();
}

Duration CoroutineQueue::backlog(const CoroutineFlow* flow) const {
  if (flow == nullptr) return recent_laps_.TimeOf(size_);
  const bool goes_ahead = flow->size() == 0 && flows_.HasBeenIdle(*flow);
  const size_t turns = goes_ahead ? new_flows_ + 1 : (flow->size() + 1) * flows_.size();
  return recent_laps_.TimeOf(std::min(turns, size_));
}

}  // namespace darpc::internal
