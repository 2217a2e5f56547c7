#pragma once

#include <atomic>
#include <memory>

#include "src/loop/driver.h"

namespace darpc::internal {

// Lets whichever caller is waiting run the Loop. When no caller is, a backup poller thread runs the
// timers and queued calls. A caller may hold locks that a callback needs, so it hands the Loop to
// the backup poller whenever a callback is due.
//
// The backup poller never sleeps as the holder, so a call after a quiet period needs no hand-off.
// While callers use the Loop, it checks every few milliseconds whether they still do. A caller
// therefore needs no system call to say that it has left.
class SharedDriver final : public Driver {
 public:
  // The Loop and its backup poller then live as long as the process.
  static absl::StatusOr<std::shared_ptr<Loop>> StartLoop(const PollOptions& options);

  bool is_shared() const override { return true; }
  void OnCallerPolls() override;
  SleepTerms OnCallerSleeps() override;

 private:
  static constexpr int kNoCpu = -1;

  using Driver::Driver;

  // These run on the backup poller's thread.
  [[noreturn]] void RunBackupPoller();
  bool TryAcquire(bool unpolled);
  void AcquireWhenNeeded();
  void PollAndSleep();
  void Sleep(int fd, TimePoint deadline);

  std::atomic<int> polling_callers_cpu_ = kNoCpu;
};

}  // namespace darpc::internal
