#pragma once

#include <memory>

#include "absl/status/status.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// The background thread of a shared Loop. It stays out of the way of callers, who poll for
// themselves, and sees to callbacks, timers and queued calls when none does.
//
// It never sleeps as the holder, so a call after a quiet spell needs no hand-off. While callers use
// the Loop it only dozes, and looks now and then whether they still do: that way a caller need not
// make a system call to tell it that it has left.
class BackupPoller {
 public:
  // The thread and the Loop then live as long as the process.
  static absl::Status Start(std::shared_ptr<Loop> loop);

 private:
  explicit BackupPoller(std::shared_ptr<Loop> loop) : loop_(std::move(loop)) {}

  [[noreturn]] void Run();
  void DozeUntilNeeded();
  void Serve();
  void Sleep(int fd, TimePoint deadline);

  const std::shared_ptr<Loop> loop_;
};

}  // namespace darpc::internal
