#pragma once

#include <atomic>
#include <cassert>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/fork.h"
#include "src/base/timer.h"
#include "src/loop/load_meter.h"
#include "src/loop/loop_lock.h"
#include "src/loop/running_handler.h"
#include "src/loop/shutdown_gate.h"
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

// An event loop. A round runs the posted tasks, polls each Cluster, runs the ready queue, and
// flushes the output of all three. The Loop neither waits nor has a thread: its Driver decides who
// runs it.
//
// The thread rule: a Loop has one holder at a time. Only the holder touches its endpoints, links
// and timers, and every other thread posts tasks to it. A holder may also take another Loop that is
// free, but never waits for one.
class Loop final : public LoopInterface, public std::enable_shared_from_this<Loop> {
 public:
  struct Settings {
    // Whether threads take it in turn. If not, one thread keeps it, by `RunAsHolder`.
    bool borrowable;
    int poll_batch;

    // Its timers go by this clock, if there is one. Waits always go by the system's.
    std::shared_ptr<const Clock> manual_clock = nullptr;
  };

  // Holds a Loop for a scope, if it is free or this thread holds it already. The work done in that
  // scope must not drop the last reference to the Loop.
  class Hold {
   public:
    explicit Hold(Loop& loop)
        : loop_(loop), nested_(loop.IsHeldByThisThread()), taken_(!nested_ && loop.TryAcquire()) {}
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      if (taken_) loop_.Release();
    }

    explicit operator bool() const { return nested_ || taken_; }

   private:
    Loop& loop_;
    const bool nested_;
    const bool taken_;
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
  const Clock& clock() const { return clock_; }
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }
  RunningHandler& running_handler() { return running_handler_; }
  const LoadMeter& meter() const { return meter_; }

  // A forked child can neither hold its parent's Loop nor wait for it, and its posts are dropped.
  bool inherited() const { return generation_.inherited(); }

  bool IsHeldByThisThread() const {
    const Loop* held = current_;
    while (held != nullptr && held != this) held = held->outer_;
    return held != nullptr;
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
    demand_ += change;
  }

  // These are for the holder, which a debug build asserts.

  absl::Status Attach(std::shared_ptr<Cluster> cluster) override;
  void Detach(Cluster& cluster) override;

  void SetTimer(Timer& timer, TimePoint when) {
    assert(IsHeldByThisThread());
    timer.Set(timers_, when);
  }

  // Queues the application's code for a moment when no Endpoint is on the stack.
  void Schedule(Closure task) {
    assert(IsHeldByThisThread());
    ready_.push_back(std::move(task));
  }

  void FlushLater(Flushable& output) {
    assert(IsHeldByThisThread());
    if (!output.linked()) unflushed_.PushBack(output);
  }

  ShutdownGate& gate() {
    assert(IsHeldByThisThread());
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

  bool TryAcquire() {
    if (inherited() || !lock_.TryLock()) return false;
    outer_ = std::exchange(current_, this);
    if (lock_.has_posted()) RunPosted();  // This thread's own earlier calls may be among them.
    return true;
  }
  void Release();

  // Releases a Loop that has been armed, for a driver that now sleeps on its descriptors.
  void ReleaseArmed();

  // Runs `code` as the holder of a Loop that is not borrowable. If that stops the Loop, it is
  // released, and any thread may then take it.
  void RunAsHolder(absl::FunctionRef<void()> code);

  // The two halves of `Step`. Only the second reads the clock.
  bool Poll();
  bool Tick();

  // Makes the next event turn `fd()` readable. Returns false if there is work already.
  bool Arm();
  int fd() const { return epoll_.get(); }

  // After a sleep, which anything that arrived would have ended.
  void OnWakeUp() { previous_tick_ = last_tick_ = clock_.Now(); }

  bool has_demand() const { return demand_ > 0 || !ready_.empty(); }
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

  void RunPosted();
  void RunReady();
  void Flush();
  void FinishAllWork();

  static inline thread_local Loop* current_ = nullptr;

  const ForkGeneration generation_ = {};
  const int poll_batch_;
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
  RunningHandler running_handler_;
  LoadMeter meter_;
  std::vector<Closure> posted_;
  std::vector<Closure> ready_;
  std::vector<Closure> running_;
  int demand_ = 0;
  bool wake_parked_ = false;  // Work was done that a parked thread may be waiting for.
  std::atomic<bool> stopped_ = false;
  TimePoint last_tick_;
  TimePoint previous_tick_;
  Counter ticks_;
};

[[gnu::always_inline]] inline bool Loop::Poll() {
  assert(IsHeldByThisThread());
  bool worked = lock_.has_posted();
  if (worked) RunPosted();
  for (const std::shared_ptr<Cluster>& cluster : clusters_) {
    if (const int events = cluster->Poll(poll_batch_); events > 0) {
      worked = true;
      meter_.CountCompletions(events);
    }
  }
  if (!ready_.empty()) {
    worked = true;
    RunReady();
  }
  Flush();
  if (worked || wake_parked_) wake_parked_ = !lock_.WakeParked();
  meter_.CountRound(worked);
  return worked;
}

inline void Loop::Flush() {
  while (!unflushed_.empty()) {
    Flushable& output = unflushed_.front();
    output.Flush();
    output.Unlink();  // It stays linked until now, so that writing while it flushes does not queue
                      // it again.
  }
}

}  // namespace darpc::internal
