#pragma once

#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/closure.h"

namespace darpc::internal {

// Starts a thread that leaves the process's signals to the application's own threads.
absl::StatusOr<std::thread> StartThread(std::string name, Closure body);

// Starts such a thread and detaches it.
absl::Status StartDetachedThread(std::string name, Closure body);

absl::Status PinThread(std::thread& thread, int cpu);

// Returns the CPUs that the process may run on, in ascending order.
std::vector<int> AllowedCpus();

// Tells the processor that this thread is in a spin loop.
inline void CpuRelax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace darpc::internal
