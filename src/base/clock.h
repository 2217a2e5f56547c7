#pragma once

#include <chrono>

#include "absl/time/time.h"

namespace darpc::internal {

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline constexpr TimePoint kNever = TimePoint::max();

// Monotonic time. Protocol code is handed one, so that its tests need not sleep.
class Clock {
 public:
  virtual TimePoint Now() const = 0;

 protected:
  ~Clock() = default;
};

inline const Clock& SystemClock() {
  struct Steady final : Clock {
    TimePoint Now() const override { return std::chrono::steady_clock::now(); }
  };
  static constexpr Steady kClock;
  return kClock;
}

// `start + delay`, or kNever if that is beyond the clock's range. A negative delay counts as none.
inline TimePoint After(TimePoint start, Duration delay) {
  if (delay <= Duration::zero()) return start;
  return start < kNever - delay ? start + delay : kNever;
}

inline TimePoint After(TimePoint start, absl::Duration delay) {
  return After(start, absl::ToChronoNanoseconds(delay));
}

// The end of a wait that starts now. Reads the clock only if it must.
[[gnu::always_inline]] inline TimePoint DeadlineIn(absl::Duration timeout, const Clock& clock) {
  if (timeout == absl::InfiniteDuration()) return kNever;
  if (timeout <= absl::ZeroDuration()) return TimePoint::min();
  return After(clock.Now(), timeout);
}

}  // namespace darpc::internal
