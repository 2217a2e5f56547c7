#pragma once

#include "darpc/buffer.h"
#include "darpc/internal/mutex.h"
#include "src/base/fork.h"
#include "src/base/segment.h"

namespace darpc::internal {

// Lets the owner of wrapped memory stop the library's copies to and from that memory at once,
// without waiting for the Loop. Any thread may call it.
class WrappedMemoryGuard {
 public:
  // Registered memory returns to its owner only with the outcome, so copying it needs no lock. A
  // lock would stall each piece until the previous piece had been stored.
  static bool Covers(const Buffer& buffer) { return SegmentOf(buffer) == nullptr; }

  // Runs `copy` and returns true, unless the guard covers `buffer` and is closed.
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

  // Forbids further copies. It may wait for a copy that is under way, which is at most one piece.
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
