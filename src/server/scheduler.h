#pragma once

#include <cstddef>

#include "src/base/shedding.h"
#include "src/loop/fair_queue.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// Shares a core's time among the connections that have calls waiting, and decides which calls to
// shed. A Reactor owns it, and only the Loop's holder may call it.
class Scheduler final : private SlicedWork {
 public:
  // The waiting calls of one connection.
  class Flow : public TimeHeapNode {
   public:
    virtual size_t waiting() const = 0;

    // Runs calls until `CountCall` returns false or the flow has left the Scheduler.
    virtual void RunTurn() = 0;

   protected:
    ~Flow() = default;
  };

  explicit Scheduler(Loop& loop) : loop_(loop) {}

  // A flow is in the Scheduler exactly while it has a call that could start.
  void Add(Flow& flow) {
    flows_.Add(flow);
    loop_.RunSlices(*this);
  }
  void Remove(Flow& flow) { flows_.Remove(flow); }
  size_t flows() const { return flows_.size(); }

  // Accounts for a handler that has just run, and returns whether the turn goes on.
  bool CountCall(Flow& flow, RunTimeEstimate& run_time) {
    return timed_ && (!loop_.time_slice().CountTask() || EndLap(flow, run_time));
  }

  void OnDeadlineMissed() { shedder_.OnDeadlineMissed(); }
  bool overloaded() const { return shedder_.overloaded(); }

  // Says whether to shed a call that has just arrived, and would join the back of `flow`.
  bool ShouldShedOnArrival(const Flow& flow, Duration time_left, Duration run_time);

  // Says whether to shed the first call of `flow`, whose turn has come. If not, the slice will end
  // in time for its reply.
  bool ShouldShedAtStart(const Flow& flow, Duration waited, Duration spare);

  // A handler that defers its call may do its work later, from the Loop's ready queue. This says
  // whether that queue is too long for such a call to start.
  bool ShouldShedDeferring(const CoroutineFlow& coroutines, Duration time_left);

 private:
  bool RunSlice() override;
  void RunTimedSlice();
  void BeginTimedSlice();
  [[gnu::noinline]] bool EndLap(Flow& flow, RunTimeEstimate& run_time);

  Loop& loop_;
  FairQueue<Flow> flows_;
  bool timed_ = false;  // The current slice reads the clock.
  TimePoint last_lap_end_;
  size_t flows_at_last_slice_ = 0;  // Those that the slice has emptied are likely to be back.
  Shedder shedder_;
  Shedder ready_queue_shedder_;
};

}  // namespace darpc::internal
