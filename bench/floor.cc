#include "bench/floor.h"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "bench/child.h"

namespace darpc::bench {
namespace {

struct Lines {
  alignas(128) std::atomic<uint64_t> ping = 0;
  alignas(128) std::atomic<uint64_t> pong = 0;
};

void SpinUntil(const std::atomic<uint64_t>& line, uint64_t value) {
  while (line.load(std::memory_order_acquire) != value) {
  }
}

void Measure(Lines& lines, Clock::duration duration, Report& report) {
  report.calls = 0;
  report.latency = {};
  const Clock::time_point start = Clock::now();
  Clock::time_point now = start;
  for (uint64_t number = lines.ping + 1; now - start < duration; ++number, ++report.calls) {
    lines.ping.store(number, std::memory_order_release);
    SpinUntil(lines.pong, number);
    const Clock::time_point sent = std::exchange(now, Clock::now());
    report.latency.Add(now - sent);
  }
  report.elapsed = now - start;
}

}  // namespace

absl::Status RunFloor(const Load& load, std::optional<int> own_cpu, std::optional<int> other_cpu,
                      Report& report) {
  void* page =
      mmap(nullptr, sizeof(Lines), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map shared memory");
  const absl::Cleanup unmap = [page] { munmap(page, sizeof(Lines)); };
  Lines& lines = *new (page) Lines;

  // The child inherits the first CPU, so that a bad one is an error here and not a hang.
  if (absl::Status pinned = other_cpu ? PinTo(*other_cpu) : absl::OkStatus(); !pinned.ok()) {
    return pinned;
  }
  const absl::StatusOr<Child> child = Child::Start([&]() -> int {
    for (uint64_t number = 1;; ++number) {
      SpinUntil(lines.ping, number);
      lines.pong.store(number, std::memory_order_release);
    }
  });
  if (!child.ok()) return child.status();
  if (absl::Status pinned = own_cpu ? PinTo(*own_cpu) : absl::OkStatus(); !pinned.ok()) {
    return pinned;
  }
  report.transport = "bare shared memory";
  report.size = sizeof(uint64_t);
  Measure(lines, load.warm_up(), report);
  Measure(lines, load.duration(), report);
  return absl::OkStatus();
}

}  // namespace darpc::bench
