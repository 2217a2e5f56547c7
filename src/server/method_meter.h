#pragma once

#include <cstdint>

#include "src/base/call_meter.h"
#include "src/base/limits.h"

namespace darpc::internal {

// Meters the calls of one method on one core, with their wait in the queue. The Reactor owns it.
class alignas(kCacheLine) MethodMeter : public CallMeter {
 public:
  void CountShed() { ++shed_; }

  Sample StartSample(TimePoint arrival, TimePoint now) {
    queue_delay_.AddLikeLatest(rest_of_burst());
    const Sample sample = CallMeter::StartSample(now);
    queue_delay_.AddSample(now - arrival, sample.weight);
    return sample;
  }

  uint64_t shed() const { return shed_.get(); }
  const TimeHistogram& queue_delay() const { return queue_delay_; }

 private:
  Counter shed_;
  TimeHistogram queue_delay_;
};

}  // namespace darpc::internal
