#pragma once

#include "absl/time/time.h"
#include "src/base/clock.h"

namespace darpc::internal {

// Sheds a channel's calls before they are sent, while the server is shedding most of them anyway.
// Even a refusal costs the server time, and a flood of them would take that time from its handlers.
// The channel then sends about one and a half times as many calls as have lately been served. This
// is the adaptive throttling of Google's SRE book. It sees only calls that have deadlines.
class Throttle {
 public:
  // While this is false, `ShouldShed` is too.
  bool active() const { return offered_ > kSentPerServed * served_ + kTolerated; }

  void OnServed(TimePoint now);
  void OnShedByServer(absl::Duration timeout, TimePoint now);
  bool ShouldShed(absl::Duration timeout, TimePoint now);

 private:
  static constexpr double kSentPerServed = 1.5;
  static constexpr double kTolerated = 16;

  void Decay(TimePoint now);

  // These count recent calls, and halve at a fixed interval.
  double offered_ = 0;
  double served_ = 0;
  TimePoint decayed_at_;

  double allowance_ = 0;  // A call is sent whenever this reaches one.
  absl::Duration shed_timeout_;
};

}  // namespace darpc::internal
