#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "src/base/clock.h"
#include "src/base/counter.h"

namespace darpc::internal {

// Counts calls by a time that they took. One thread writes it, and any thread may read it.
class TimeHistogram {
 public:
  // There are four buckets for each power of two, up to 18 minutes. The last has no upper bound.
  static constexpr size_t kBuckets = size_t{39} * 4;

  static size_t BucketOf(uint64_t ns) {
    const size_t shift = std::max<size_t>(std::bit_width(ns), 3) - 3;
    return std::min(4 * shift + (ns >> shift), kBuckets - 1);
  }

  // Returns the bucket's exclusive upper bound, in nanoseconds.
  static uint64_t BoundOf(size_t bucket) {
    const size_t shift = std::max<size_t>(bucket / 4, 1) - 1;
    return (bucket - 4 * shift + 1) << shift;
  }

  // Records a measured time, which stands for `calls` calls.
  void AddSample(Duration time, uint32_t calls) {
    latest_ns_ = static_cast<uint64_t>(time.count());
    AddLikeLatest(calls);
    ++samples_;
  }

  void AddLikeLatest(uint32_t calls) {
    buckets_[BucketOf(latest_ns_)] += calls;
    sum_ns_ += latest_ns_ * calls;
  }

  uint64_t bucket(size_t index) const { return buckets_[index].get(); }
  uint64_t sum_ns() const { return sum_ns_.get(); }
  uint64_t samples() const { return samples_.get(); }

 private:
  uint64_t latest_ns_ = 0;
  Counter sum_ns_;
  Counter samples_;
  std::array<Counter, kBuckets> buckets_;
};

}  // namespace darpc::internal
