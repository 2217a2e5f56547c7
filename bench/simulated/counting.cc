#include "bench/simulated/counting.h"

#include <chrono>
#include <ctime>
#include <optional>

extern "C" [[gnu::noinline]] void DarpcBenchBegin() { asm volatile("nop"); }
extern "C" [[gnu::noinline]] void DarpcBenchEnd() { asm volatile("nop; nop"); }

namespace {

using darpc::bench::kCallgrindSlowdown;

thread_local std::optional<std::chrono::nanoseconds> slow_clock_since;

std::chrono::nanoseconds KernelTime() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

// This takes the place of the standard library's definition.
std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  const nanoseconds real = KernelTime();
  if (!slow_clock_since.has_value()) return time_point(real);
  return time_point(*slow_clock_since + (real - *slow_clock_since) / kCallgrindSlowdown);
}

void darpc::bench::SlowDownClock() { slow_clock_since = KernelTime(); }
