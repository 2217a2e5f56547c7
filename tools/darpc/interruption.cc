#include "tools/darpc/interruption.h"

#include <algorithm>
#include <atomic>
#include <csignal>

#include "absl/time/clock.h"

namespace darpc::command {
namespace {

std::atomic<bool> interrupted = false;
static_assert(std::atomic<bool>::is_always_lock_free, "a signal's handler sets it");

}  // namespace

void CatchInterruption() {
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool Interrupted() { return interrupted; }

bool SleepUnlessInterrupted(absl::Duration duration) {
  for (; duration > absl::ZeroDuration() && !interrupted; duration -= kInterruptionCheck) {
    absl::SleepFor(std::min(duration, kInterruptionCheck));
  }
  return !interrupted;
}

}  // namespace darpc::command
