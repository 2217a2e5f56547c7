#pragma once

#include <mutex>

namespace darpc::simnic {

// The simulation's only lock. It records whether the calling thread holds it, for `IsInside`.
class Mutex {
 public:
  static bool held() { return held_; }

  void lock() {
    mutex_.lock();
    held_ = true;
  }
  void unlock() {
    held_ = false;
    mutex_.unlock();
  }

 private:
  static inline thread_local bool held_ = false;
  std::mutex mutex_;
};

}  // namespace darpc::simnic
