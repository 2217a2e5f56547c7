// A mutex that Clang's thread-safety analysis can follow. Not for applications.
#pragma once

#include <mutex>

#include "absl/base/thread_annotations.h"

namespace darpc::internal {

// This is a std::mutex, because absl::Mutex has process-wide state that does not survive a fork.
class ABSL_LOCKABLE Mutex {
 public:
  // The names are the standard library's, so that std::condition_variable_any can wait on it.
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

// Holds a Mutex until the end of the scope, or until `Unlock`.
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : lock_(mutex) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() {}

  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { lock_.lock(); }
  void Unlock() ABSL_UNLOCK_FUNCTION() { lock_.unlock(); }

 private:
  std::unique_lock<Mutex> lock_;
};

}  // namespace darpc::internal
