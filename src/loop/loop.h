#pragma once

#include <atomic>
#include <cassert>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/biased_lock.h"
#include "src/base/fork.h"
#include "src/base/timer.h"
#include "src/loop/coroutine_queue.h"
#include "src/loop/load_meter.h"
#include "src/loop/loop_lock.h"
#include "src/loop/running_handler.h"
#include "src/loop/shutdown_gate.h"
#include "src/loop/time_slice.h"
#include "src/transport/common/cluster.h"

namespace darpc::internal {

class Driver;

// An object with output that should be sent when the current round is over.
class Flushable : public ListNode {
 public:
  virtual void Flush() = 0;

 protected:
  ~Flushable() = default;
};

// Work that a Loop runs one time slice at a time, with a poll after each slice.
class SlicedWork {
 public:
  // Returns whether work is left.
  virtual bool RunSlice() = 0;

 protected:
  ~SlicedWork() = default;
};

// An event loop. A round runs the posted tasks, polls each Cluster, runs a slice of a server's
// handlers and then the ready queue, and flushes the output of them all. The Loop neither waits nor
// has a thread: its Driver decides who runs it.
//
// The thread rule: a Loop has one holder at a time. Only the holder touches its endpoints, links
// and timers, and every other thread posts tasks to it. A holder may also take another Loop that is
// free, but never waits for one.
//
// The application's code may block, so it runs only in an ApplicationScope, where another thread
// may stand in for the holder. Code in that scope must take a Hold to touch the Loop's state.
// That Hold waits for a stand-in, so it must not be taken under a mutex that the stand-in may need.
class Loop final : public LoopInterface, public std::enable_shared_from_this<Loop> {
 public:
  struct Settings {
    // Whether threads take it in turn. If not, one thread keeps it, by `RunAsHolder`.
    bool borrowable;
    int poll_batch;

    // Whether it serves clients, and so must poll between slices of the application's work.
    bool time_sliced = false;

    // Its timers go by this clock, if there is one. Waits always go by the system's.
    std::shared_ptr<const Clock> manual_clock = nullptr;
  };

  // Holds a Loop for a scope, if it is free or this thread holds it already. The work done in that
  // scope must not drop the last reference to the Loop.
  class Hold {
   public:
    [[gnu::always_inline]] explicit Hold(Loop& loop) : loop_(loop), kind_(loop.BeginHold()) {}
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    [[gnu::always_inline]] ~Hold() {
      if (kind_ == Kind::kAcquired) loop_.Release();
      if (kind_ == Kind::kReentered) loop_.state_lock_.Unlock();
    }

    explicit operator bool() const { return kind_ != Kind::kRefused; }

   private:
    friend class Loop;

    enum class Kind { kRefused, kAcquired, kNested, kReentered };

    Loop& loop_;
    const Kind kind_;
  };

  // Surrounds the application's code on the holder's thread. No Endpoint may be on the stack.
  class ApplicationScope {
   public:
    // `name` has static storage.
    ApplicationScope(Loop& loop, const std::string_view& name) : loop_(loop) {
      assert(loop.MayTouchState());
      loop.running_handler_.Enter(name);
      loop.state_lock_.Unlock();
    }
    ApplicationScope(const ApplicationScope&) = delete;
    ApplicationScope& operator=(const ApplicationScope&) = delete;
    ~ApplicationScope() {
      loop_.state_lock_.Lock();
      loop_.running_handler_.Leave();
    }

   private:
    Loop& loop_;
  };

  // For a Driver, which calls `SetDriver` before it gives the Loop out.
  static absl::StatusOr<std::shared_ptr<Loop>> Create(Settings settings);
  void SetDriver(std::unique_ptr<Driver> driver);
  ~Loop();

  // The Loop that this thread took last, or null. A thread that holds a Loop must not block.
  static Loop* Current() { return current_; }

  // These are for any thread.

  Driver& driver() const { return *driver_; }
  bool borrowable() const { return lock_.borrowable(); }
  bool time_sliced() const { return time_sliced_; }
  const Clock& clock() const { return clock_; }
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }
  const RunningHandler& running_handler() const { return running_handler_; }
  const LoadMeter& meter() const { return meter_; }

  // A forked child can neither hold its parent's Loop nor wait for it, and its posts are dropped.
  bool inherited() const { return generation_.inherited(); }

  bool IsHeldByThisThread() const {
    for (const Loop* held = current_; held != nullptr; held = held->outer_) {
      if (held == this) return true;
    }
    return false;
  }

  bool Post(Closure&& task) override;
  void PostRegardless(Closure&& task) override;

  // Has `task` run after what was posted before, even if the Loop has stopped or nobody polls it.
  void Submit(Closure task);

  // Runs `task` now if this thread can hold the Loop, and otherwise submits it.
  template <typename Code>
  void Run(Code&& task) {
    if (const Hold hold(*this); hold) {
      task();
    } else {
      Submit(std::forward<Code>(task));
    }
  }

  // Counts the outcomes that the application expects without polling for them, such as calls with
  // callbacks. While there are any, the driver keeps a borrowable Loop running.
  void AddDemand(int change) {
    if (!IsHeldByThisThread()) return PostRegardless([this, change] { demand_ += change; });
    const Hold hold(*this);
    demand_ += change;
  }

  // If the holder is in the application's code, runs `first` and one round in its place, without
  // any of the application's code. Returns false otherwise. This thread must hold no Loop.
  bool StandIn(absl::FunctionRef<void()> first = [] {});

  // These are for the holder, which a debug build asserts.

  absl::Status Attach(std::shared_ptr<Cluster> cluster) override;
  void Detach(Cluster& cluster) override;

  void SetTimer(Timer& timer, TimePoint when) {
    assert(MayTouchState());
    timer.Set(timers_, when);
  }

  // Queues the application's code for a moment when no Endpoint is on the stack. The task runs in
  // an ApplicationScope. This and the next three methods may also be called from such a scope.
  void Schedule(Closure task);

  // Does the same for a coroutine that the holder is blocked on. That is the only task that runs on
  // a thread which has borrowed a shared Loop.
  void ScheduleAwaited(Closure task);

  // Does the same for a handler's coroutine, which resumes when its flow has a turn.
  void ScheduleInFlow(CoroutineFlow& flow, CoroutineFlow::Resumption resumption);

  // The coroutines that start from now until the end of the slice belong to this flow.
  CoroutineFlow* running_flow() const { return running_flow_; }
  void set_running_flow(CoroutineFlow& flow) { running_flow_ = &flow; }

  // Runs a slice of `work` in each round, until none is left. A Loop has one SlicedWork.
  void RunSlices(SlicedWork& work) {
    assert(MayTouchState());
    sliced_work_ = &work;
  }
  TimeSlice& time_slice() { return time_slice_; }

  // Says whether a call that arrives now is likely to wait for more than this round.
  bool behind() const { return behind_; }

  // Estimates how long the tasks in the ready queue will take, or those that a coroutine of `flow`
  // would wait for. It is zero unless the Loop is time-sliced.
  Duration ready_backlog(const CoroutineFlow* flow = nullptr) const;

  // The time, as of the end of the last round that did any work, or later.
  TimePoint recent_time() const { return last_tick_; }

  void FlushLater(Flushable& output) {
    assert(MayTouchState());
    if (!output.linked()) unflushed_.PushBack(output);
  }

  ShutdownGate& gate() {
    assert(MayTouchState());
    return gate_;
  }

  // Closes the gate and refuses later posts. From now on, each holder finishes all work before it
  // releases the Loop.
  void Stop();

  // What had arrived by this time was seen in an earlier round, unless a poll used up its batch.
  TimePoint quiet_since() const { return previous_tick_; }

  // Runs one round and then the timers. Returns false if there was nothing to do.
  bool Step();

  // These are for its Driver.

  LoopLock& lock() { return lock_; }

  [[gnu::always_inline]] bool TryAcquire() {
    if (inherited() || !lock_.TryLock()) return false;
    OnAcquired();
    return true;
  }

  // Takes a Loop that its last holder has passed to the driver's own thread.
  bool TryAcquireHandedOver();

  // While this is set, the holder leaves the ready queue to the driver's own thread.
  void set_defers_callbacks(bool defers) { defers_callbacks_ = defers; }
  bool has_deferred_callbacks() const { return defers_callbacks_ && has_callbacks_; }

  [[gnu::always_inline]] void Release() {
    Flush();
    if (!stopped() && !has_demand()) [[likely]] {
      // Once the lock is free, `outer_` belongs to the next holder.
      Loop* const outer = outer_;
      if (lock_.TryUnlockQuietly()) {
        current_ = outer;
        return;
      }
    }
    ReleaseSlow();
  }

  // Releases a Loop that has been armed, for a driver that now sleeps on its descriptors.
  void ReleaseArmed();

  // Runs `code` as the holder of a Loop that is not borrowable. If that stops the Loop, it is
  // released, and any thread may then take it.
  void RunAsHolder(absl::FunctionRef<void()> code);

  // The two halves of `Step`. Only the second reads the clock. If `spins`, a round that finds
  // nothing to do polls again, until `polls_left` has counted down to zero.
  bool Poll(unsigned& polls_left, bool spins);
  bool Tick();

  // Makes the next event turn `fd()` readable. Returns false if there is work already.
  bool Arm();
  int fd() const { return epoll_.get(); }

  // After a sleep, which anything that arrived would have ended.
  void OnWakeUp() { previous_tick_ = last_tick_ = clock_.Now(); }

  bool has_demand() const { return demand_ > 0 || has_ready_; }
  TimePoint next_timer() const { return timers_.next(); }

  // When a sleep must end, by the system's clock. No sleep brings a manual clock's timer nearer.
  TimePoint wake_up_time() const { return manual_clock_ == nullptr ? timers_.next() : kNever; }

  // The system's time, as of the last tick or later.
  TimePoint system_time() const {
    return manual_clock_ == nullptr ? last_tick_ : SystemClock().Now();
  }

  // Any thread may read this, to see whether some thread is polling.
  uint64_t ticks() const { return ticks_.get(); }

 private:
  Loop(Settings settings, Fd epoll, EventFd holder_event, std::optional<EventFd> driver_event);

  bool MayTouchState() const { return IsHeldByThisThread() && !InApplicationScope(); }
  bool InApplicationScope() const { return state_lock_.unlocked() && standing_in_for_ != this; }

  [[gnu::always_inline]] Hold::Kind BeginHold() {
    if (!IsHeldByThisThread()) return TryAcquire() ? Hold::Kind::kAcquired : Hold::Kind::kRefused;
    if (!InApplicationScope()) return Hold::Kind::kNested;
    state_lock_.Lock();
    return Hold::Kind::kReentered;
  }

  [[gnu::always_inline]] void OnAcquired() {
    outer_ = std::exchange(current_, this);
    if (lock_.has_posted()) RunPosted();  // This thread's own earlier calls may be among them.
  }

  bool PollClusters();
  bool PollUntilArrival(unsigned& polls_left);
  bool PollBesideOtherWork();
  void ReleaseSlow();
  void OnLongRound(uint64_t tasks);
  bool CatchUp();
  void RunPosted();
  void RunReady();
  void RunCallbacks();
  void ResumeCoroutines();
  void Flush();
  void FinishAllWork();

  static inline thread_local Loop* current_ = nullptr;
  static inline thread_local const Loop* standing_in_for_ = nullptr;

  const ForkGeneration generation_ = {};
  const int poll_batch_;
  const bool time_sliced_;
  const std::shared_ptr<const Clock> manual_clock_;
  const Clock& clock_;
  const Fd epoll_;  // Watches the Clusters' descriptors.
  std::unique_ptr<Driver> driver_;
  LoopLock lock_;

  alignas(kCacheLine) Loop* outer_ = nullptr;  // The Loop that the holder held before this one.
  std::vector<std::shared_ptr<Cluster>> clusters_;
  TimerQueue timers_;
  List<Flushable> unflushed_;
  ShutdownGate gate_;
  BiasedLock state_lock_;  // The holder unlocks it for each ApplicationScope.
  RunningHandler running_handler_;
  LoadMeter meter_;
  std::vector<Closure> posted_;
  std::vector<Closure> ready_;
  std::vector<Closure> running_;  // These tasks have left `ready_`, and run before the rest.
  size_t next_running_ = 0;
  CoroutineQueue coroutines_;
  CoroutineFlow* running_flow_ = nullptr;
  RecentLaps recent_callbacks_;
  bool has_ready_ = false;      // A task or a coroutine has yet to run.
  bool has_callbacks_ = false;  // `Schedule` has added a task to `ready_`.
  bool defers_callbacks_ = false;
  SlicedWork* sliced_work_ = nullptr;
  TimeSlice time_slice_;
  bool behind_ = false;
  bool must_catch_up_ = false;
  uint64_t serial_at_tick_ = 0;
  int demand_ = 0;
  bool wake_parked_ = false;  // Work was done that a parked thread may be waiting for.
  std::atomic<bool> stopped_ = false;
  TimePoint last_tick_;
  TimePoint previous_tick_;
  Counter ticks_;
};

[[gnu::always_inline]] inline bool Loop::PollClusters() {
  int events = 0;
  for (const std::shared_ptr<Cluster>& cluster : clusters_) events += cluster->Poll(poll_batch_);
  if (events > 0) meter_.CountCompletions(events);
  return events > 0;
}

[[gnu::always_inline]] inline bool Loop::PollUntilArrival(unsigned& polls_left) {
  unsigned empty = 0;
  bool arrived = false;
  while (!(arrived = PollClusters()) && empty < polls_left && !lock_.has_posted()) ++empty;
  polls_left -= empty;
  meter_.CountEmptyRounds(empty);
  return arrived;
}

[[gnu::always_inline]] inline bool Loop::Poll(unsigned& polls_left, bool spins) {
  assert(MayTouchState());
  --polls_left;
  const bool has_work = lock_.has_posted() || must_catch_up_ || sliced_work_ != nullptr ||
                        has_ready_ || !unflushed_.empty();
  bool worked = has_work || !spins ? PollBesideOtherWork() : PollUntilArrival(polls_left);
  if (sliced_work_ != nullptr) {
    worked = true;
    behind_ = sliced_work_->RunSlice();
    running_flow_ = nullptr;
    if (!behind_) sliced_work_ = nullptr;
  }
  if (has_ready_) {
    worked = true;
    RunReady();
  }
  Flush();
  if (worked || wake_parked_) wake_parked_ = !lock_.WakeParked();
  meter_.CountRound(worked);
  return worked;
}

[[gnu::always_inline]] inline void Loop::Flush() {
  while (!unflushed_.empty()) {
    Flushable& output = unflushed_.front();
    output.Flush();
    // It stays linked until now, so that writing while it flushes does not queue it again.
    output.Unlink();
  }
}

}  // namespace darpc::internal
