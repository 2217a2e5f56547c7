#pragma once

#include <mutex>

namespace darpc::simnic {

// The NIC's one lock. It tells a thread whether that is inside the NIC.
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
