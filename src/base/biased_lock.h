#pragma once

#include <atomic>

namespace darpc::internal {

// A lock that costs its owner only plain loads and stores. Any other thread, a guest, may take it
// while the owner has it unlocked, and pays for both with a barrier on all of the process's CPUs.
// It starts out locked by its owner.
class BiasedLock {
 public:
  // These are for the owner.

  bool unlocked() const { return unlocked_.load(std::memory_order_relaxed); }
  void Unlock() { unlocked_.store(true, std::memory_order_release); }

  void Lock() {
    unlocked_.store(false, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // The guest makes this a full fence.
    if (guest_holds_.load(std::memory_order_acquire)) [[unlikely]] {
      AwaitGuest();
    }
  }

  // These are for any other thread.

  bool TryLockAsGuest();
  void UnlockAsGuest();

 private:
  void AwaitGuest();

  std::atomic<bool> unlocked_ = false;
  std::atomic<bool> guest_holds_ = false;
};

}  // namespace darpc::internal
