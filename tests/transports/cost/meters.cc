#include "tests/transports/cost/meters.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <ctime>
#include <new>
#include <optional>

#include "tests/support/simnic/simnic.h"

namespace darpc::test {
namespace {

constinit thread_local uint64_t allocations = 0;
constinit thread_local std::optional<std::chrono::steady_clock::time_point> stopped_at;

void* Allocate(size_t size, size_t alignment) {
  if (!simnic::IsInside()) ++allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, sizeof memory), size) != 0) std::abort();
  return memory;
}

}  // namespace

uint64_t Allocations() { return allocations; }

void StopClock() { stopped_at = std::chrono::steady_clock::now(); }
void ResumeClock() { stopped_at.reset(); }

bool AllowOnly(const std::vector<SystemCall>& calls) {
  std::vector<sock_filter> filter = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const SystemCall call : calls) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(call), 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS));
  const sock_fprog program = {static_cast<uint16_t>(filter.size()), filter.data()};
  return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

}  // namespace darpc::test

// This takes the place of the standard library's definition.
std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return darpc::test::stopped_at.value_or(
      time_point(seconds(now.tv_sec) + nanoseconds(now.tv_nsec)));
}

// The other forms of new call these, and the standard forms of delete call free.
void* operator new(size_t size) { return darpc::test::Allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t alignment) {
  return darpc::test::Allocate(size, static_cast<size_t>(alignment));
}
