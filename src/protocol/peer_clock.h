#pragma once

#include <algorithm>
#include <cstdint>

#include "src/base/clock.h"

namespace darpc::internal {

// Works out when a request arrived from the time at which its client says it was sent, so that the
// time it then lay unread behind a slow handler counts against its deadline.
//
// The estimate uses the least difference seen between the two clocks, which includes the network's
// delay and so errs towards late. It is kept within what this side knows for itself, which corrects
// it when the clocks drift or jump, and leaves a lying client no gain.
class PeerClock {
 public:
  // The request arrived between `earliest` and `latest`.
  TimePoint EstimateArrival(int64_t sent, TimePoint earliest, TimePoint latest) {
    // Unsigned, so that any value from the peer wraps harmlessly.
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
