#pragma once

#include <algorithm>
#include <cstddef>

#include "src/base/time_heap.h"
#include "src/loop/time_slice.h"

namespace darpc::internal {

// Orders flows of work by start-time fair queueing. Each flow has a virtual time, which advances by
// the time that its work takes, and the flow with the earliest virtual time has the next turn. A
// flow that has been idle starts just ahead of the busy flows, so it waits only for the turn that
// is under way. `Flow` derives from TimeHeapNode, and is in the queue exactly while it has work.
template <typename Flow>
class FairQueue {
 public:
  bool empty() const { return flows_.empty(); }
  size_t size() const { return flows_.size(); }
  Flow& front() const { return flows_.top(); }

  // Says whether `flow` would start ahead of the busy flows, if it were added now.
  bool HasBeenIdle(const Flow& flow) const {
    return flow.key() <= virtual_time_ - TimeSlice::kLength;
  }

  void Add(Flow& flow) {
    flows_.Push(flow, std::max(flow.key(), virtual_time_ - TimeSlice::kLength));
  }

  // Does the same, and also keeps the flows that have been idle in the order in which they came.
  void AddInOrder(Flow& flow) {
    last_idle_start_ = std::max(last_idle_start_ + Duration(1), virtual_time_ - TimeSlice::kLength);
    flows_.Push(flow, std::max(flow.key(), last_idle_start_));
  }

  void Remove(Flow& flow) { flows_.Remove(flow); }

  Flow& BeginTurn() {
    virtual_time_ = std::max(virtual_time_, front().key());
    return front();
  }

  // A lap's tasks may come from several flows. The last flow pays for them, as a sample, but only
  // as much as quick tasks could have taken.
  void Charge(Flow& flow, TimeSlice::Lap lap) {
    const Duration most = lap.tasks == 1 ? kLargestCharge : lap.tasks * TimeSlice::kQuickTask;
    flows_.SetKey(flow, flow.key() + std::min(lap.time, most));
  }

 private:
  // A flow whose work has blocked for long does not then wait that long for each other flow.
  static constexpr Duration kLargestCharge = std::chrono::milliseconds(100);

  TimeHeap<Flow> flows_;
  TimePoint virtual_time_;  // It is the latest virtual time at which a turn has begun.
  TimePoint last_idle_start_;
};

}  // namespace darpc::internal
