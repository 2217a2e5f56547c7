#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "src/base/clock.h"
#include "src/base/counter.h"
#include "src/base/limits.h"

namespace darpc::internal {

// Counts and times the calls of one method on one core. The Reactor owns it and writes the counts,
// and any thread may read them.
class alignas(kCacheLine) MethodMeter {
 public:
  static constexpr size_t kCodes = static_cast<size_t>(absl::StatusCode::kUnauthenticated) + 1;

  // There are four buckets for each power of two, up to 18 minutes. The last has no upper bound.
  static constexpr size_t kBuckets = size_t{39} * 4;

  // A call that is being timed. It stands for `weight` calls.
  struct Sample {
    TimePoint start;
    uint32_t weight = 0;
  };

  // Returns true if the caller should time the call with `StartSample`. `recent` need not be exact.
  [[nodiscard]] bool CountCall(TimePoint recent) {
    ++calls_;
    return --until_sample_ == 0 || recent > stale_after_;
  }

  void CountAnswer(absl::StatusCode code) { ++answers_[static_cast<size_t>(code)]; }

  void CountRefused(absl::StatusCode code) {
    ++calls_;
    CountAnswer(code);
  }

  // Strides are odd, so that they do not always fall on the same call of a batch.
  Sample StartSample(TimePoint now) {
    // A burst has ended. Its last calls count as being like its last sample.
    if (until_sample_ > 0) {
      Record(latest_ns_, stride_ - until_sample_ - 1);
      stride_ = 1;
    }
    const Sample sample = {now, stride_};
    const Duration gap = std::max(now - (stale_after_ - kLongestGap), Duration(1));
    stale_after_ = now + kLongestGap;
    const int64_t fitting = stride_ * kSampleInterval / gap;
    until_sample_ = stride_ = static_cast<uint32_t>(std::min(fitting, kLongestStride)) | 1;
    return sample;
  }

  void EndSample(const Sample& sample, TimePoint now) {
    latest_ns_ = static_cast<uint64_t>((now - sample.start).count());
    Record(latest_ns_, sample.weight);
    ++samples_;
  }

  uint64_t calls() const { return calls_.get(); }
  uint64_t answers(size_t code) const { return answers_[code].get(); }
  uint64_t bucket(size_t index) const { return buckets_[index].get(); }
  uint64_t sum_ns() const { return sum_ns_.get(); }
  uint64_t samples() const { return samples_.get(); }

  static size_t BucketOf(uint64_t ns) {
    const size_t shift = std::max<size_t>(std::bit_width(ns), 3) - 3;
    return std::min(4 * shift + (ns >> shift), kBuckets - 1);
  }

  // Returns the bucket's exclusive upper bound, in nanoseconds.
  static uint64_t BoundOf(size_t bucket) {
    const size_t shift = std::max<size_t>(bucket / 4, 1) - 1;
    return (bucket - 4 * shift + 1) << shift;
  }

 private:
  static constexpr Duration kSampleInterval = std::chrono::microseconds(50);
  static constexpr int64_t kLongestStride = 255;
  static constexpr Duration kLongestGap = std::chrono::milliseconds(1);

  void Record(uint64_t ns, uint32_t calls) {
    buckets_[BucketOf(ns)] += calls;
    sum_ns_ += ns * calls;
  }

  Counter calls_;
  uint32_t until_sample_ = 1;
  uint32_t stride_ = 1;
  TimePoint stale_after_;
  std::array<Counter, kCodes> answers_;
  uint64_t latest_ns_ = 0;
  Counter sum_ns_;
  Counter samples_;
  std::array<Counter, kBuckets> buckets_;
};

}  // namespace darpc::internal
