#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/options.h"
#include "src/base/clock.h"
#include "src/base/fork.h"
#include "src/base/limits.h"
#include "src/base/list.h"
#include "src/base/timer.h"
#include "src/loop/activity.h"
#include "src/loop/load_meter.h"
#include "src/loop/loop_lock.h"
#include "src/loop/readiness_fd.h"
#include "src/transport/common/cluster.h"

namespace darpc::internal {

// Something with output that should leave once the current round is over.
class Flushable : public ListNode {
 public:
  virtual void Flush() = 0;

 protected:
  ~Flushable() = default;
};

// Something that lives on a Loop and must end before the Loop does. It leaves by unlinking itself.
class Tenant : public ListNode {
 public:
  // It must leave within a few rounds, whatever its peers do.
  virtual void Evict() = 0;

 protected:
  ~Tenant() = default;
};

// One core's event loop. A round takes the inbox, polls each Cluster, runs the ready queue, and
// flushes what all of that produced.
//
// A Loop has one holder at a time. Only the holder touches its endpoints, links and timers;
// everyone else posts. A holder may also take another Loop that is free, but never waits for one.
class Loop final : public LoopInterface, public std::enable_shared_from_this<Loop> {
 public:
  enum class Kind {
    kCore,     // A server's thread keeps it until it stops.
    kActive,   // A client's thread keeps it for good.
    kShared,   // Callers take it in turn, and a BackupPoller steps in when none does.
    kPassive,  // Callers take it in turn, and there is no thread.
    kLodger,   // A core in a Sandbox. The holder of another Loop, its landlord, runs it.
  };

  // Its timers go by `manual_clock` if there is one. Waits always go by the system's.
  static absl::StatusOr<std::shared_ptr<Loop>> Create(
      Kind kind, const PollOptions& options, std::shared_ptr<const Clock> manual_clock = nullptr);

  static absl::StatusOr<std::shared_ptr<Loop>> CreateLodger(const std::shared_ptr<Loop>& landlord);

  // The Loop that this thread took last, or null. A thread that holds one must not block.
  static Loop* Current() { return current_; }

  // Holds a Loop for a scope, if it is free or this thread holds it already. Something other than
  // the work done in that scope has to keep the Loop alive.
  class Hold {
   public:
    explicit Hold(Loop& loop)
        : loop_(loop), nested_(loop.IsHeldByThisThread()), taken_(!nested_ && loop.TryTake()) {}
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

  // For any thread.

  Kind kind() const { return kind_; }
  bool polled_by_callers() const { return kind_ == Kind::kShared || kind_ == Kind::kPassive; }
  const Clock& clock() const { return clock_; }
  Duration spin_limit() const { return spin_limit_; }
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }
  Activity& activity() { return activity_; }

  // A forked child can neither hold its parent's Loop nor wait for it, and what it posts is
  // dropped.
  bool inherited() const { return generation_.inherited(); }
  const LoadMeter& meter() const { return meter_; }

  bool IsHeldByThisThread() const {
    const Loop* held = current_;
    while (held != nullptr && held != this) held = held->outer_;
    return held != nullptr;
  }

  // The Loop that has to be polled for this one to get on.
  std::shared_ptr<Loop> polled() { return landlord_ != nullptr ? landlord_ : shared_from_this(); }

  bool Post(Closure&& task) override;
  void PostRegardless(Closure&& task) override;

  // Has `task` run after what was posted before, even if the Loop has stopped or nobody polls it.
  void Hand(Closure task);

  // Runs `task` as the holder: now if this thread can be that, else by handing it over.
  template <typename Code>
  void Run(Code&& task) {
    if (const Hold hold(*this); hold) {
      task();
    } else {
      Hand(std::forward<Code>(task));
    }
  }

  // Blocks until `done`, which the Loop's work brings about, and polls meanwhile if nobody else
  // does. False if `deadline` comes first. The thread must hold no Loop.
  bool Await(Condition done, TimePoint deadline);

  // Polls until `done`, until `deadline`, or until it is time to sleep, and does not let go
  // meanwhile. False, at once, if the Loop is not free.
  bool PollIfFree(Condition done, TimePoint deadline);

  // Says that this thread polls for the coroutines that it starts, so that the BackupPoller leaves
  // it its processor.
  void NotePoller();

  // For a thread that polled a shared Loop and now sleeps elsewhere.
  void CallKeeper() { lock_.CallKeeper(); }

  // As `AddAwaited`, on a shared Loop.
  void Urge() {
    ++urged_;
    if (!IsHeldByThisThread()) CallKeeper();
  }
  void StopUrging() { --urged_; }

  // One round of a passive Loop that is free. If it finds nothing to do and `arm` is set, the
  // lookout's descriptor is then unreadable until there is something.
  enum class Visited { kWorked, kIdle, kTaken };
  Visited Visit(bool arm);
  int lookout_fd() const { return lookout_->fd(); }

  // Holds a core's or an active Loop on this thread until `finished`, then stops it.
  void RunDedicated(absl::FunctionRef<bool()> finished);

  // For the holder of its landlord: runs `code` as the holder of a lodger. If that stops the
  // lodger, it is from then on like any Loop that has stopped.
  void Enter(absl::FunctionRef<void()> code);

  // For the holder.

  absl::Status Attach(std::shared_ptr<Cluster> cluster) override;
  void Detach(Cluster& cluster) override;

  // False once the tenants have been evicted.
  [[nodiscard]] bool Admit(Tenant& tenant);
  void EvictTenants();

  // Evicts the tenants and refuses later posts. From here on, each holder finishes all that there
  // is to do before it lets go.
  void Stop();

  void SetTimer(Timer& timer, TimePoint when) { timer.Set(timers_, when); }

  // Queues the application's code for a moment when no Endpoint is on the stack.
  void Schedule(Closure task) { ready_.push_back(std::move(task)); }

  void FlushLater(Flushable& output) {
    if (!output.linked()) unflushed_.PushBack(output);
  }

  // Counts what the application awaits without polling for it, such as calls with callbacks.
  void AddAwaited(int change) { awaited_ += change; }

  TimePoint next_timer() const { return timers_.next(); }

  // A time by which all that had arrived was seen in an earlier round, give or take the budget.
  TimePoint quiet_since() const { return previous_tick_; }

  // One round, and then the timers. False if there was nothing to do.
  bool Step();

  // Before a sleep. False if there is work already.
  bool Arm();

 private:
  friend class BackupPoller;

  enum class WhenIdle { kSleep, kReturn };

  static constexpr int kNoCpu = -1;

  Loop(Kind kind, const PollOptions& options, std::shared_ptr<const Clock> manual_clock, Fd epoll,
       EventFd holder_bell, std::optional<EventFd> keeper_bell, std::optional<ReadinessFd> lookout);

  bool TryTake() {
    if (inherited() || !lock_.TryTake()) return false;
    outer_ = std::exchange(current_, this);
    if (lock_.has_mail()) ReadMail();  // It may hold this thread's own earlier calls.
    return true;
  }

  void Release();
  void WindDown();
  bool ArmLookout();
  bool Drive(Condition done, TimePoint deadline, WhenIdle when_idle);
  bool Poll();
  bool Tick();
  void ReadMail();
  void RunReady();
  void Flush();
  void NoteWakeUp();
  void ReadClocks();
  TimePoint NextAlarm() const;
  bool urgent() const {
    return awaited_ > 0 || !ready_.empty() || urged_.load(std::memory_order_relaxed) > 0;
  }

  static inline thread_local Loop* current_ = nullptr;

  const Kind kind_;
  const ForkGeneration generation_ = {};
  const Duration spin_limit_;
  const int poll_batch_;
  const std::shared_ptr<const Clock> manual_clock_;
  const Clock& clock_;
  const Fd epoll_;  // The Clusters' descriptors.
  const std::optional<ReadinessFd> lookout_;
  std::shared_ptr<Loop> landlord_;
  LoopLock lock_;

  alignas(kCacheLine) Loop* outer_ = nullptr;  // What the holder held when it took this one.
  std::vector<std::shared_ptr<Cluster>> clusters_;
  TimerQueue timers_;
  List<Flushable> unflushed_;
  List<Tenant> tenants_;
  Activity activity_;
  LoadMeter meter_;
  std::vector<Closure> mail_;
  std::vector<Closure> ready_;
  std::vector<Closure> running_;
  int awaited_ = 0;
  std::atomic<int> urged_ = 0;
  unsigned looks_ = 0;
  bool unannounced_ = false;  // Work was done that a parked thread may be waiting for.
  bool evicting_ = false;
  std::atomic<bool> stopped_ = false;
  TimePoint system_time_;  // Of the last tick.
  TimePoint last_tick_;
  TimePoint previous_tick_;
  std::atomic<int> poller_cpu_ = kNoCpu;
  std::atomic<uint64_t> ticks_ = 0;  // Shows the BackupPoller that somebody polls.
};

}  // namespace darpc::internal
