// Keeps the library usable in a child of fork(). A child has none of its parent's threads, and any
// lock may have been held by one of them. So the child never touches what it has inherited, and
// makes the process-wide state anew.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "darpc/internal/mutex.h"

namespace darpc::internal {

// An object keeps this member to tell whether this process or an ancestor made the object.
class ForkGeneration {
 public:
  bool inherited() const { return generation_ != current_; }

 private:
  friend class ForkLock;

  static constinit inline uint32_t current_ = 0;  // It changes only in a single-threaded child.

  uint32_t generation_ = current_;
};

// Returns the error for any use of an inherited object.
absl::Status InheritedError();

// Only ForkLock and the fork handlers may lock this.
extern Mutex fork_mutex;

// Keeps other threads from forking for a short scope.
class ABSL_SCOPED_LOCKABLE ForkLock {
 public:
  ForkLock() ABSL_EXCLUSIVE_LOCK_FUNCTION(fork_mutex);
  ForkLock(const ForkLock&) = delete;
  ForkLock& operator=(const ForkLock&) = delete;
  ~ForkLock() ABSL_UNLOCK_FUNCTION();

  // A child closes these descriptors at once, so that it keeps no connection or port open.
  void AddDescriptor(int fd) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(fork_mutex);
  void RemoveDescriptor(int fd) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(fork_mutex);

 private:
  static void AfterForkInChild() ABSL_UNLOCK_FUNCTION(fork_mutex);

  static const int registration_;
};

// Delays any fork during a name lookup, which takes locks of the C library that a child would
// inherit. A fork waits at most 50 ms for the scope to end, since a lookup that lasts longer is
// waiting for the network, and holds no lock.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

// Returns the process's single `T`, which is never destroyed, since the library's threads outlive
// main. It takes no lock, not even the guard of a static variable's initialisation.
template <typename T>
T& PerProcess() {
  struct Versioned {
    const Versioned* ancestor;  // This keeps the parent's value reachable for a leak checker.
    ForkGeneration generation = {};
    T value = {};
  };
  static constinit std::atomic<Versioned*> latest = nullptr;

  Versioned* seen = latest.load(std::memory_order_acquire);
  if (seen != nullptr && !seen->generation.inherited()) return seen->value;
  std::unique_ptr<Versioned> fresh(new Versioned{seen});
  return latest.compare_exchange_strong(seen, fresh.get()) ? fresh.release()->value : seen->value;
}

}  // namespace darpc::internal
