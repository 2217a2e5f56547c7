#pragma once

#include <algorithm>
#include <cstdint>

#include "src/base/clock.h"

namespace darpc::internal {

// Estimates when a request arrived from the time at which the client says it was sent. Time that
// the request then spends unread behind a slow handler counts against its deadline. A
// ServerEndpoint owns it.
//
// The estimate uses the smallest difference seen between the two clocks. That includes the
// network's delay, so the estimate errs late. It is clamped to times that this side has measured,
// which corrects it when the clocks drift or jump, and leaves a lying client no gain.
class PeerClock {
 public:
  // The request arrived between `earliest` and `latest`.
  TimePoint EstimateArrival(int64_t sent, TimePoint earliest, TimePoint latest) {
    // The sum is unsigned, so that any value from the peer wraps harmlessly.
    const auto estimate = static_cast<int64_t>(static_cast<uint64_t>(sent) + offset_);
    const TimePoint arrival =
        known_ ? std::clamp(TimePoint(Duration(estimate)), earliest, latest) : latest;
    offset_ =
        static_cast<uint64_t>(arrival.time_since_epoch().count()) - static_cast<uint64_t>(sent);
    known_ = true;
    return arrival;
  }

 private:
  uint64_t offset_ = 0;
  bool known_ = false;
};

}  // namespace darpc::internal
