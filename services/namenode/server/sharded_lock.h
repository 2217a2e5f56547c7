#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <vector>

#include "darpc/core.h"

namespace namenode {

// A reader-writer lock whose readers share no cache line: each core locks its own mutex, and a
// writer locks them all. The Leader owns it, and any thread may use it. Abseil's annotations
// cannot describe a set of mutexes whose size is known only at run time.
class ShardedLock {
 public:
  explicit ShardedLock(size_t cores) : shards_(std::clamp<size_t>(cores, 1, kMaxShards)) {}

  [[nodiscard]] std::lock_guard<std::mutex> Read(const darpc::Core& core) {
    return std::lock_guard(shards_[core.index() % shards_.size()].mutex);
  }

  // This is for a reader that is not on a core, or reads seldom.
  [[nodiscard]] std::lock_guard<std::mutex> Read() {
    return std::lock_guard(shards_.front().mutex);
  }

  // A writer takes the lock through std::lock_guard.
  void lock() {
    for (Shard& shard : shards_) shard.mutex.lock();
  }
  void unlock() {
    for (Shard& shard : shards_) shard.mutex.unlock();
  }

 private:
  static constexpr size_t kMaxShards = 48;

  struct alignas(128) Shard {
    std::mutex mutex;
  };

  std::vector<Shard> shards_;
};

}  // namespace namenode
