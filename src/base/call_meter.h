#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "src/base/clock.h"
#include "src/base/counter.h"
#include "src/base/time_histogram.h"

namespace darpc::internal {

// Counts the calls of one method and their outcomes, and times a sample of them. One thread at a
// time writes it, and any thread may read the counts.
class CallMeter {
 public:
  static constexpr size_t kCodes = static_cast<size_t>(absl::StatusCode::kUnauthenticated) + 1;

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
    latency_.AddLikeLatest(rest_of_burst());
    if (until_sample_ > 0) stride_ = 1;
    const Sample sample = {now, stride_};
    const Duration gap = std::max(now - (stale_after_ - kLongestGap), Duration(1));
    stale_after_ = now + kLongestGap;
    const int64_t fitting = stride_ * kSampleInterval / gap;
    until_sample_ = stride_ = static_cast<uint32_t>(std::min(fitting, kLongestStride)) | 1;
    return sample;
  }

  void EndSample(const Sample& sample, TimePoint now) {
    latency_.AddSample(now - sample.start, sample.weight);
  }

  uint64_t calls() const { return calls_.get(); }
  uint64_t answers(size_t code) const { return answers_[code].get(); }
  const TimeHistogram& latency() const { return latency_; }

 protected:
  // When a burst ends between two samples, this many calls count as being like its last sample.
  uint32_t rest_of_burst() const { return until_sample_ > 0 ? stride_ - until_sample_ - 1 : 0; }

 private:
  static constexpr Duration kSampleInterval = std::chrono::microseconds(50);
  static constexpr int64_t kLongestStride = 255;
  static constexpr Duration kLongestGap = std::chrono::milliseconds(1);

  Counter calls_;
  uint32_t until_sample_ = 1;
  uint32_t stride_ = 1;
  TimePoint stale_after_;
  std::array<Counter, kCodes> answers_;
  TimeHistogram latency_;
};

}  // namespace darpc::internal
