// The floors of bare shared memory.

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <string>

#include "bench/floor/kinds.h"

namespace darpc::bench {
namespace {

constexpr size_t kPageSize = 4096;
constexpr size_t kCells = 16;
constexpr size_t kCellSize = size_t{32} << 10;

struct Counters {
  alignas(128) std::atomic<uint64_t> ping = 0;
  alignas(128) std::atomic<uint64_t> pong = 0;
};

// `ping` counts the cells that were filled, and `pong` those that were emptied.
struct ByteRing : Counters {
  alignas(kPageSize) std::array<std::array<char, kCellSize>, kCells> cells;
};

void SpinUntil(const std::atomic<uint64_t>& line, uint64_t value) {
  while (line.load(std::memory_order_acquire) < value) {
  }
}

}  // namespace

absl::Status RunPingPong(const Load& load, const Cpus& cpus, Report& report) {
  const absl::StatusOr<std::shared_ptr<Counters>> shared = MakeShared<Counters>();
  if (!shared.ok()) return shared.status();
  Counters& counters = **shared;
  uint64_t count = 0;
  const absl::StatusOr<Child> child = StartPeer(cpus, [&]() -> int {
    for (;;) {
      SpinUntil(counters.ping, ++count);
      counters.pong.store(count, std::memory_order_release);
    }
  });
  if (!child.ok()) return child.status();
  report.transport = "bare shared memory";
  report.size = sizeof count;
  TimeEach(load, report, [&] {
    counters.ping.store(++count, std::memory_order_release);
    SpinUntil(counters.pong, count);
    return true;
  });
  return absl::OkStatus();
}

absl::Status RunTwoCopyRing(const Load& load, const Cpus& cpus, Report& report) {
  const absl::StatusOr<std::shared_ptr<ByteRing>> shared = MakeShared<ByteRing>();
  if (!shared.ok()) return shared.status();
  ByteRing& ring = **shared;
  // The buffers are aligned like those of the pool, because some processors copy ten times slower
  // at malloc's offset.
  const size_t size = load.size;
  std::string storage(size + kPageSize, 'x');
  void* start = storage.data();
  size_t room = storage.size();
  char* const bytes = static_cast<char*>(std::align(kPageSize, size, start, room));
  uint64_t count = 0;
  const absl::StatusOr<Child> child = StartPeer(cpus, [&]() -> int {
    for (;;) {
      for (size_t at = 0; at < size; at += kCellSize) {
        SpinUntil(ring.ping, count + 1);
        std::copy_n(ring.cells[count % kCells].data(), std::min(kCellSize, size - at), bytes + at);
        ring.pong.store(++count, std::memory_order_release);
      }
    }
  });
  if (!child.ok()) return child.status();
  report.transport = "bare two-copy ring";
  TimeEach(load, report, [&] {
    for (size_t at = 0; at < size; at += kCellSize) {
      if (count >= kCells) SpinUntil(ring.pong, count - kCells + 1);
      std::copy_n(bytes + at, std::min(kCellSize, size - at), ring.cells[count % kCells].data());
      ring.ping.store(++count, std::memory_order_release);
    }
    return true;
  });
  return absl::OkStatus();
}

}  // namespace darpc::bench
