#include "src/base/thread.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "src/base/errors.h"

namespace darpc::internal {

absl::StatusOr<std::thread> StartThread(std::string name, Closure body) {
  // A thread inherits its mask, so this leaves no moment in which it could take a signal. Faults
  // stay open for the application's crash handler, and SIGPROF for its profiler.
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int open : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGSYS, SIGPROF}) {
    sigdelset(&blocked, open);
  }
  sigset_t previous;
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &previous, nullptr); };

  try {
    return std::thread([name = std::move(name), body = std::move(body)]() mutable {
      pthread_setname_np(pthread_self(), name.c_str());
      body();
    });
  } catch (const std::system_error& error) {
    return SystemError("cannot start a thread", error.code().value());
  }
}

absl::Status StartDetachedThread(std::string name, Closure body) {
  absl::StatusOr<std::thread> thread = StartThread(std::move(name), std::move(body));
  if (thread.ok()) thread->detach();
  return thread.status();
}

absl::Status PinThread(std::thread& thread, int cpu) {
  cpu_set_t cpus = {};
  CPU_SET(cpu, &cpus);
  const int error = pthread_setaffinity_np(thread.native_handle(), sizeof cpus, &cpus);
  return error == 0 ? absl::OkStatus()
                    : SystemError(Cat("cannot pin a thread to CPU ", cpu), error);
}

std::vector<int> AllowedCpus() {
  cpu_set_t mask = {};
  sched_getaffinity(getpid(), sizeof mask, &mask);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace darpc::internal
