#include "src/base/biased_lock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "src/base/log.h"

namespace darpc::internal {
namespace {

// Runs a full fence on every thread of the process. Registering again costs nothing.
bool FenceAllThreads() {
  if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
      syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) {
    return true;
  }
  static constinit std::atomic<bool> has_warned = false;
  if (const int error = errno; !has_warned.exchange(true)) {
    Log(LogLevel::kWarning,
        Cat("membarrier failed, so nobody answers pings while a handler blocks: ",
            ErrnoText(error)));
  }
  return false;
}

}  // namespace

// Each side writes its own flag and then reads the other's, so at least one sees the other.
bool BiasedLock::TryLockAsGuest() {
  if (!unlocked() || guest_holds_.exchange(true, std::memory_order_acquire)) return false;
  if (FenceAllThreads() && unlocked_.load(std::memory_order_acquire)) return true;
  UnlockAsGuest();
  return false;
}

void BiasedLock::UnlockAsGuest() {
  guest_holds_.store(false);
  guest_holds_.notify_one();
}

void BiasedLock::AwaitGuest() { guest_holds_.wait(true, std::memory_order_acquire); }

}  // namespace darpc::internal
