// Measures what one thread asks of the allocator and of the kernel.
#pragma once

#include <cstdint>
#include <vector>

namespace darpc::test {

// Counts this thread's calls of operator new so far, except the simulated NIC's.
uint64_t Allocations();

// A core that is preempted would take its handlers for slow, and end its round early. It does not
// while this thread's steady clock is stopped.
void StopClock();
void ResumeClock();

enum class SystemCall : uint32_t {};

// From now on any other system call by this thread kills the process with SIGSYS. Returns false if
// the kernel cannot do that.
[[nodiscard]] bool AllowOnly(const std::vector<SystemCall>& calls);

}  // namespace darpc::test
