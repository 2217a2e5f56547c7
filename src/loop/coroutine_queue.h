#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <string_view>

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

  size_t size() const { return ready_.size() + continuations_.size(); }

  std::list<Resumption> ready_;

  // The flow's own code has woken these, as a coroutine that ends wakes its caller. They go first,
  // so that work which is done does not wait for work which is not.
  std::list<Resumption> continuations_;
  int continuations_in_a_row_ = 0;

  bool is_new_ = false;  // It has been idle, and now waits for its first turn.
};

// The handlers' coroutines that are ready to resume on a server's core. Connections take turns
// here as they do to start calls. A Loop owns it, and only that Loop's holder may call it.
class CoroutineQueue {
 public:
  size_t size() const { return size_; }

  // `waker` is the flow whose code is running, or null.
  void Push(CoroutineFlow& flow, CoroutineFlow::Resumption resumption, const CoroutineFlow* waker);

  std::shared_ptr<CoroutineFlow> BeginTurn() { return flows_.BeginTurn().weak_from_this().lock(); }
  CoroutineFlow::Resumption Pop(CoroutineFlow& flow);

  void BeginSlice(TimePoint now) { slice_.Begin(now); }

  // Accounts for a coroutine that has just run, and returns whether the slice goes on.
  bool CountResumption(CoroutineFlow& flow, const Clock& clock);

  // Estimates the time of all coroutines, or of those that a new one of `flow` would wait for.
  Duration backlog(const CoroutineFlow* flow) const;

 private:
  FairQueue<CoroutineFlow> flows_;
  size_t size_ = 0;
  size_t new_flows_ = 0;
  TimeSlice slice_;  // In the Loop's own, quick handlers would get slow coroutines timed in groups.
  RecentLaps recent_laps_;
};

}  // namespace darpc::internal
