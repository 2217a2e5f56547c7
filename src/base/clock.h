#pragma once

#include <chrono>
#include <ctime>

#include "absl/time/time.h"

namespace darpc::internal {

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline constexpr TimePoint kNever = TimePoint::max();

// A source of monotonic time. Protocol code is given a Clock, so that its tests need not sleep.
class Clock {
 public:
  virtual TimePoint Now() const = 0;

  // This is several times cheaper, and may be a few ticks of the kernel's timer behind.
  virtual TimePoint CoarseNow() const { return Now(); }

 protected:
  ~Clock() = default;
};

inline const Clock& SystemClock() {
  struct Steady final : Clock {
    TimePoint Now() const override { return std::chrono::steady_clock::now(); }
    TimePoint CoarseNow() const override {
      timespec now = {};
      clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
      return TimePoint(std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec));
    }
  };
  static constexpr Steady kClock;
  return kClock;
}

// Returns `start + delay`, or kNever if that overflows. A negative delay counts as zero.
inline TimePoint After(TimePoint start, Duration delay) {
  if (delay <= Duration::zero()) return start;
  return start < kNever - delay ? start + delay : kNever;
}

inline TimePoint After(TimePoint start, absl::Duration delay) {
  return After(start, absl::ToChronoNanoseconds(delay));
}

// Returns the deadline of a wait that starts now. It reads the clock only if it must.
[[gnu::always_inline]] inline TimePoint DeadlineIn(absl::Duration timeout, const Clock& clock) {
  if (timeout == absl::InfiniteDuration()) return kNever;
  if (timeout <= absl::ZeroDuration()) return TimePoint::min();
  return After(clock.Now(), timeout);
}

}  // namespace darpc::internal
