#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <memory>
#include <string_view>
#include <utility>

#include "src/base/closure.h"
#include "src/loop/fair_queue.h"

namespace darpc::internal {

// The coroutines of one connection's handlers. The connection and those coroutines share it.
class CoroutineFlow : public TimeHeapNode, public std::enable_shared_from_this<CoroutineFlow> {
 public:
  struct Resumption {
    Closure resume;                  // It keeps the flow alive.
    const std::string_view* method;  // This method's handler has started the coroutine.
  };

 private:
  friend class CoroutineQueue;

  std::list<Resumption> ready_;
};

// The handlers' coroutines that are ready to resume on a server's core. Connections take turns
// here as they do to start calls. A Loop owns it, and only that Loop's holder may call it.
class CoroutineQueue {
 public:
  size_t size() const { return size_; }

  void Push(CoroutineFlow& flow, CoroutineFlow::Resumption resumption) {
    if (flow.ready_.empty()) flows_.Add(flow);
    flow.ready_.push_back(std::move(resumption));
    ++size_;
  }

  std::shared_ptr<CoroutineFlow> BeginTurn() { return flows_.BeginTurn().shared_from_this(); }

  CoroutineFlow::Resumption Pop(CoroutineFlow& flow) {
    CoroutineFlow::Resumption first = std::move(flow.ready_.front());
    flow.ready_.pop_front();
    if (flow.ready_.empty()) flows_.Remove(flow);
    --size_;
    return first;
  }

  void BeginSlice(TimePoint now) { slice_.Begin(now); }

  // Accounts for a coroutine that has just run, and returns whether the slice goes on.
  bool CountResumption(CoroutineFlow& flow, const Clock& clock) {
    if (!slice_.CountTask()) return true;
    const TimeSlice::Lap lap = slice_.EndLap(clock.Now());
    recent_laps_.Add(lap);
    flows_.Charge(flow, lap);
    return !slice_.over();
  }

  // Estimates the time of all coroutines, or of those that a new one of `flow` would wait for.
  Duration backlog(const CoroutineFlow* flow) const {
    const size_t turns = flow != nullptr ? (flow->ready_.size() + 1) * flows_.size() : size_;
    return recent_laps_.TimeOf(std::min(turns, size_));
  }

 private:
  FairQueue<CoroutineFlow> flows_;
  size_t size_ = 0;
  TimeSlice slice_;  // In the Loop's own, quick handlers would get slow coroutines timed in groups.
  RecentLaps recent_laps_;
};

}  // namespace darpc::internal
