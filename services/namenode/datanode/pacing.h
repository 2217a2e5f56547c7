// Lets a datanode's background work take its time.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace namenode {

// Returns how long a block of `bytes` should take at `rate` bytes a second. A small block counts as
// larger than it is, because it still costs a seek or a sync.
inline std::chrono::nanoseconds TimeAtRate(uint64_t bytes, uint64_t rate) {
  constexpr uint64_t kFewestBytes = 16 << 10;
  return std::chrono::nanoseconds(std::max(bytes, kFewestBytes) * std::nano::den / rate);
}

}  // namespace namenode
