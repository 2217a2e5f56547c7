#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <string>

#include "absl/status/status.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/common/protocol.h"

namespace namenode::postgres {

// Returns the time since the machine started. Unlike a steady_clock, it runs on through a suspend.
inline std::chrono::nanoseconds SinceBoot() {
  timespec now = {};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// One NameNode's time as the leader. It lasts until a deadline, which each renewal moves to
// `timeout` after the renewal was sent. Another NameNode takes over only when it has seen no
// renewal for longer than that, so two terms never overlap. Any thread may call it.
class Term {
 public:
  // `holder` is random, and identifies the term in the database. Except in a test, `validity` is
  // the same as `timeout`.
  Term(uint64_t holder, std::chrono::nanoseconds timeout, std::chrono::nanoseconds validity,
       std::chrono::nanoseconds claimed_at, uint64_t commits)
      : holder_(holder),
        timeout_(timeout),
        validity_(validity),
        deadline_(claimed_at + validity),
        commits_(commits) {}

  uint64_t holder() const { return holder_; }
  std::chrono::nanoseconds timeout() const { return timeout_; }

  // Once it has returned false, it always does.
  bool IsCurrent() {
    if (!has_ended_ && SinceBoot() >= deadline_.load()) {
      End(absl::UnavailableError("it could not renew its term in time (--leader-timeout)"));
    }
    return !has_ended_;
  }

  void OnRenewed(std::chrono::nanoseconds sent_at) { deadline_ = sent_at + validity_; }

  // Only the first reason counts.
  void End(const absl::Status& why) {
    const MutexLock lock(mutex_);
    why_ended_.Update(why);
    has_ended_ = true;
  }

  absl::Status why_ended() {
    const MutexLock lock(mutex_);
    return why_ended_;
  }

  // This is the number of the last commit that the database has acknowledged.
  uint64_t commits() const { return commits_; }
  void set_commits(uint64_t commits) { commits_ = commits; }

  // This is kNone until the leader has loaded the namespace and begun its run.
  RunId run() const { return run_; }
  void set_run(RunId run) { run_ = run; }

 private:
  const uint64_t holder_;
  const std::chrono::nanoseconds timeout_;
  const std::chrono::nanoseconds validity_;
  std::atomic<std::chrono::nanoseconds> deadline_;
  std::atomic<bool> has_ended_ = false;
  std::atomic<uint64_t> commits_;
  std::atomic<RunId> run_ = RunId::kNone;
  Mutex mutex_;
  absl::Status why_ended_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode::postgres
