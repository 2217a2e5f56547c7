// The rule by which a queue gives up on calls that have deadlines. A channel's queue, a core's
// scheduler and a worker pool all follow it.
#pragma once

#include <algorithm>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "src/base/clock.h"

namespace darpc::internal {

// Returns the status of a call that has been shed.
inline const absl::Status& ShedError() {
  static const absl::Status& error = *new absl::Status(absl::ResourceExhaustedError(
      "the server is overloaded, so the call would miss its deadline"));
  return error;
}

// The status may have a prefix, such as the method's name.
inline bool IsShedError(const absl::Status& status) {
  return status.code() == ShedError().code() &&
         absl::EndsWith(status.message(), ShedError().message());
}

// Decides whether a queue should shed a call.
//
// Past its capacity, a first-in, first-out queue grows until each call starts just before its
// deadline, and so finishes just after it. Nothing is shed until a call has really missed its
// deadline. From then until the queue has drained without a loss, a call has to have time to spare,
// and the time that the others would have taken goes to those behind them.
class Shedder {
 public:
  bool overloaded() const { return overloaded_; }

  void OnDeadlineMissed() { overloaded_ = lost_since_empty_ = true; }

  // Shedding itself may empty the queue, which does not show that the load has fallen.
  void OnQueueEmpty() { overloaded_ = std::exchange(lost_since_empty_, false); }

  // `wait` is the call's whole time in this queue, and `spare` is the time that it would have left
  // after it has run. The caller must have other work to do in the call's place.
  bool ShouldShed(Duration wait, Duration spare) {
    const bool shed = overloaded_ && spare <= std::min(wait, kLargestMargin);
    lost_since_empty_ |= shed;
    return shed;
  }

 private:
  // The margin covers the reply's way back, and errors in the estimates.
  static constexpr Duration kLargestMargin = std::chrono::milliseconds(50);

  bool overloaded_ = false;
  bool lost_since_empty_ = false;
};

// Estimates how long some work takes. It falls fast and rises slowly, so that one slow run does not
// get later calls shed.
class RunTimeEstimate {
 public:
  // An old estimate counts as zero, since work that is always shed would never correct it.
  Duration get(TimePoint now) const { return now < expires_ ? estimate_ : Duration::zero(); }

  void Add(Duration sample, TimePoint now) {
    const Duration plausible = std::min(sample, 8 * estimate_ + kLeastRise);
    estimate_ += (plausible - estimate_) / (plausible < estimate_ ? 2 : 4);
    expires_ = now + kLifetime;
  }

 private:
  static constexpr Duration kLeastRise = std::chrono::milliseconds(1);
  static constexpr Duration kLifetime = std::chrono::seconds(1);

  Duration estimate_{0};
  TimePoint expires_;
};

}  // namespace darpc::internal
