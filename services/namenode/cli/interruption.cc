#include "services/namenode/cli/interruption.h"

#include <atomic>
#include <csignal>

namespace namenode {
namespace {

std::atomic<int> caught_signal = 0;
static_assert(std::atomic<int>::is_always_lock_free, "a signal's handler sets it");

void HandleInterruptionsWith(void (*handler)(int)) {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART | SA_RESETHAND;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

DeferredInterruption::DeferredInterruption() {
  HandleInterruptionsWith([](int signal) { caught_signal = signal; });
}

DeferredInterruption::~DeferredInterruption() {
  HandleInterruptionsWith(SIG_DFL);
  if (Interrupted()) std::raise(caught_signal);
}

bool Interrupted() { return caught_signal != 0; }

}  // namespace namenode
