#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <vector>

#include "darpc/core.h"

namespace namenode {

// A readers' and writer's lock whose readers write to no shared cache line: each core takes a mutex
// of its own, and a writer takes them all.
class CoreLock {
 public:
  explicit CoreLock(size_t cores) : shares_(std::clamp<size_t>(cores, 1, kMostShares)) {}

  [[nodiscard]] std::lock_guard<std::mutex> Read(const darpc::Core& core) {
    return std::lock_guard(shares_[core.index() % shares_.size()].mutex);
  }

  // For a writer's std::lock_guard.
  void lock() {
    for (Share& share : shares_) share.mutex.lock();
  }
  void unlock() {
    for (Share& share : shares_) share.mutex.unlock();
  }

 private:
  static constexpr size_t kMostShares = 48;

  struct alignas(128) Share {
    std::mutex mutex;
  };

  std::vector<Share> shares_;
};

}  // namespace namenode
