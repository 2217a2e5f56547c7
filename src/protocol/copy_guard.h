#pragma once

#include <mutex>

#include "darpc/buffer.h"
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
    std::unique_lock lock(mutex_, std::defer_lock);
    if (Covers(buffer)) {
      lock.lock();
      if (closed_) return false;
    }
    copy();
    return true;
  }

  // Waits for a copy that is under way, which is of one piece.
  void Close() {
    if (generation_.inherited()) return;
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }

  bool closed() {
    const std::lock_guard lock(mutex_);
    return closed_;
  }

 private:
  const ForkGeneration generation_ = {};
  std::mutex mutex_;
  bool closed_ = false;
};

}  // namespace darpc::internal
