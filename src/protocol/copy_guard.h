#pragma once

#include "darpc/buffer.h"
#include "darpc/internal/mutex.h"
#include "src/base/fork.h"
#include "src/base/segment.h"

namespace darpc::internal {

// Lets the owner of wrapped memory stop the library's copying to and from it at once, from any
// thread, without waiting for the Loop.
class CopyGuard {
 public:
  // Registered memory is the owner's again only with the outcome, so its copies need no lock. The
  // lock would stall each piece until the one before had been stored.
  static bool Covers(const Buffer& buffer) { return SegmentOf(buffer) == nullptr; }

  // Runs `copy`, which touches `buffer`, unless the guard covers that and is closed.
  template <typename Copy>
  bool Run(const Buffer& buffer, Copy copy) {
    if (!Covers(buffer)) {
      copy();
      return true;
    }
    const MutexLock lock(mutex_);
    if (!closed_) copy();
    return !closed_;
  }

  // Waits for a copy that is under way, which is of one piece.
  void Close() {
    if (generation_.inherited()) return;
    const MutexLock lock(mutex_);
    closed_ = true;
  }

  bool closed() {
    const MutexLock lock(mutex_);
    return closed_;
  }

 private:
  const ForkGeneration generation_ = {};
  Mutex mutex_;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace darpc::internal
