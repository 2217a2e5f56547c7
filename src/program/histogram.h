#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>

namespace darpc::program {

// Counts durations in constant memory: exactly up to 511 ns, and to within 0.4% beyond.
class Histogram {
 public:
  void Add(std::chrono::nanoseconds duration) {
    const auto value = static_cast<uint64_t>(duration.count());
    const int shift = std::max(static_cast<int>(std::bit_width(value)) - kPrecisionBits - 1, 0);
    ++counts_[(static_cast<size_t>(shift) << kPrecisionBits) + (value >> shift)];
    ++total_;
  }

  // Returns the value that `fraction` of the durations do not exceed, or zero if none was added.
  std::chrono::nanoseconds Quantile(double fraction) const {
    const auto rank = static_cast<uint64_t>(std::ceil(fraction * static_cast<double>(total_)));
    size_t bucket = 0;
    for (uint64_t seen = counts_[0]; seen < rank;) seen += counts_[++bucket];
    const size_t shift = std::max<size_t>(bucket >> kPrecisionBits, 1) - 1;
    return std::chrono::nanoseconds((bucket - (shift << kPrecisionBits)) << shift);
  }

 private:
  static constexpr int kPrecisionBits = 8;

  std::array<uint64_t, size_t{64} << kPrecisionBits> counts_ = {};
  uint64_t total_ = 0;
};

}  // namespace darpc::program
