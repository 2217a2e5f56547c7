// What keeps the library usable in a child of fork(). A child has none of its parent's threads, and
// any lock may have been held by one of them. So the child never touches what it has inherited, and
// makes the process-wide state anew.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"

namespace darpc::internal {

// As a member, tells whether its object was made by this process or by an ancestor.
class ForkGeneration {
 public:
  bool inherited() const { return generation_ != current_; }

 private:
  friend class ForkLock;

  static constinit inline uint32_t current_ = 0;  // Changes only while there is one thread.

  uint32_t generation_ = current_;
};

// The error for any use of an inherited object.
absl::Status InheritedError();

// Keeps other threads from forking for a short scope. There is one such lock in the process.
class ForkLock {
 public:
  ForkLock();
  ForkLock(const ForkLock&) = delete;
  ForkLock& operator=(const ForkLock&) = delete;
  ~ForkLock();

  // A child closes these descriptors at once, so that it keeps no connection or port open.
  void AddDescriptor(int fd) const;
  void RemoveDescriptor(int fd) const;

 private:
  static void AfterForkInChild();

  static const int registration_;
};

// For a name lookup, which takes locks of the C library that a child would inherit, but may also
// block for long. A fork waits for such scopes to end, for at most 50 ms. A lookup that lasts
// longer is waiting for the network, and holds no lock.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

// The process's one `T`. It is never destroyed, since the library's threads outlive main. This uses
// no lock, not even that of a static variable's initialisation.
template <typename T>
T& PerProcess() {
  struct Versioned {
    const Versioned* ancestor;  // Keeps it reachable for a leak checker.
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
