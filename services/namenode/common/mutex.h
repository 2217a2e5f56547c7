#pragma once

#include <mutex>

#include "absl/base/thread_annotations.h"

namespace namenode {

// A std::mutex that Clang's thread-safety analysis can follow. Wait on it with
// std::condition_variable_any.
class ABSL_LOCKABLE Mutex : std::mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { std::mutex::lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { std::mutex::unlock(); }
};

class ABSL_SCOPED_LOCKABLE MutexLock : std::unique_lock<Mutex> {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : unique_lock(mutex) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() {}

  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { lock(); }
  void Unlock() ABSL_UNLOCK_FUNCTION() { unlock(); }
};

}  // namespace namenode
