#pragma once

#include "darpc/options.h"
#include "src/loop/idle_strategy.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// Decides which threads run a Loop, and how they wait when it has nothing to do. Each Loop owns one
// Driver: a DedicatedDriver, a SharedDriver or a PassiveDriver. The public methods are for any
// thread.
class Driver {
 public:
  // What a thread has to do for this Loop while it sleeps elsewhere.
  struct SleepTerms {
    int watch_fd = -1;                       // It must wake when this descriptor is readable.
    Duration retry_after = Duration::max();  // Nothing is sure to wake it, so it must look again.
  };

  // A thread that waits for the holder checks at these intervals whether that is stuck in a
  // callback, perhaps on a lock that the waiting thread has.
  static constexpr Duration kShortestPark = std::chrono::milliseconds(2);
  static constexpr Duration kLongestPark = std::chrono::milliseconds(128);

  virtual ~Driver() = default;

  Duration spin_limit() const { return spin_limit_; }

  // Blocks until the Loop's work makes `done` hold, and polls meanwhile if the Loop is free.
  // Returns false if `deadline` comes first. The thread must hold no Loop.
  bool Await(Condition done, TimePoint deadline);

  // Holds the Loop and polls until `done` holds, `deadline` comes, or it is time to sleep. Returns
  // false, at once, if the Loop is not free.
  bool PollIfFree(Condition done, TimePoint deadline);

  // The Loop that a thread polls, or spins beside, while it waits for this Loop's work. If that is
  // null, the thread just sleeps.
  virtual Loop* LoopToAwait() const { return &loop_; }

  // Whether any of the application's threads may be running the Loop, with a backup poller behind
  // them.
  virtual bool is_shared() const { return false; }

  // Whether the Loop has a thread that belongs to a server.
  virtual bool is_server_core() const { return false; }

  // A thread that waits for something other than one call tells the Driver of each Loop involved
  // when it starts to poll, and when it goes to sleep.
  virtual void OnCallerPolls() {}
  virtual SleepTerms OnCallerSleeps() { return {}; }

 protected:
  enum class WhenIdle { kSleep, kReturn };

  Driver(Loop& loop, const PollOptions& options);

  Loop& loop() const { return loop_; }

  // Whether the holder should spin at all, now that it has nothing to do.
  virtual bool ExpectsWork() const { return true; }

  // For the holder: runs the Loop until `done` holds. Returns false if it stops earlier.
  bool PollUntil(Condition done, TimePoint deadline, WhenIdle when_idle);

 private:
  bool PollOnce(Condition done, TimePoint deadline, bool& worked);
  bool PollOn(Condition done, TimePoint deadline, WhenIdle when_idle, bool worked);
  void AdaptTicks(Duration idle_interval);
  bool AwaitHolder(Condition done, TimePoint deadline);
  bool SpinBesideHolder(Condition done, TimePoint deadline, IdleStrategy& idle);
  void SleepAsHolder(TimePoint deadline);

  Loop& loop_;
  const Duration spin_limit_;

  // The holder writes it at each round, so it shares no cache line with the members above.
  alignas(kCacheLine) unsigned polls_until_tick_ = IdleStrategy::kPollsPerClockRead;
  unsigned polls_per_tick_ = IdleStrategy::kPollsPerClockRead;
};

}  // namespace darpc::internal
