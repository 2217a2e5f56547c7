#include "bench/floor.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "bench/child.h"

namespace darpc::bench {
namespace {

constexpr size_t kCells = 16;
constexpr size_t kCellSize = size_t{32} << 10;

struct Lines {
  alignas(128) std::atomic<uint64_t> ping = 0;
  alignas(128) std::atomic<uint64_t> pong = 0;
  alignas(4096) std::array<std::array<char, kCellSize>, kCells> ring;
};

void SpinUntil(const std::atomic<uint64_t>& line, uint64_t value) {
  while (line.load(std::memory_order_acquire) < value) {
  }
}

// One side of the exchange. With no bytes, a call is a ping and its pong. With some, `ping` counts
// the cells of the ring that were filled, and `pong` those that were emptied.
class Side {
 public:
  Side(Lines& lines, size_t size) : lines_(lines), bytes_(size, 'x') {}

  void Call() {
    if (bytes_.empty()) {
      lines_.ping.store(++count_, std::memory_order_release);
      return SpinUntil(lines_.pong, count_);
    }
    for (size_t at = 0; at < bytes_.size(); at += kCellSize) {
      if (count_ >= kCells) SpinUntil(lines_.pong, count_ - kCells + 1);
      bytes_.copy(lines_.ring[count_ % kCells].data(), kCellSize, at);
      lines_.ping.store(++count_, std::memory_order_release);
    }
  }

  void Answer() {
    size_t at = 0;
    do {
      SpinUntil(lines_.ping, count_ + 1);
      std::copy_n(lines_.ring[count_ % kCells].data(), std::min(kCellSize, bytes_.size() - at),
                  bytes_.data() + at);
      lines_.pong.store(++count_, std::memory_order_release);
    } while ((at += kCellSize) < bytes_.size());
  }

 private:
  Lines& lines_;
  std::string bytes_;
  uint64_t count_ = 0;
};

void Measure(Side& side, Clock::duration duration, Report& report) {
  report.calls = 0;
  report.latency = {};
  const Clock::time_point start = Clock::now();
  Clock::time_point now = start;
  for (; now - start < duration; ++report.calls) {
    side.Call();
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
  Side side(lines, load.size);
  const absl::StatusOr<Child> child = Child::Start([&]() -> int {
    for (;;) side.Answer();
  });
  if (!child.ok()) return child.status();
  if (absl::Status pinned = own_cpu ? PinTo(*own_cpu) : absl::OkStatus(); !pinned.ok()) {
    return pinned;
  }
  report.transport = "bare shared memory";
  report.size = load.size > 0 ? load.size : static_cast<int>(sizeof(uint64_t));
  Measure(side, load.warm_up(), report);
  Measure(side, load.duration(), report);
  return absl::OkStatus();
}

}  // namespace darpc::bench
