#include "src/client/throttle.h"

#include <cmath>

namespace darpc::internal {

void Throttle::Decay(TimePoint now) {
  constexpr Duration kHalfLife = std::chrono::milliseconds(100);
  if (now - decayed_at_ < kHalfLife) return;
  const double factor = std::exp2(-std::chrono::duration<double>(now - decayed_at_) / kHalfLife);
  offered_ *= factor;
  served_ *= factor;
  decayed_at_ = now;
}

void Throttle::OnServed(TimePoint now) {
  Decay(now);
  ++offered_;
  ++served_;
}

void Throttle::OnShedByServer(absl::Duration timeout, TimePoint now) {
  Decay(now);
  ++offered_;
  shed_timeout_ = timeout;
}

// The server may well serve a call that has more time than those which it sheds.
bool Throttle::ShouldShed(absl::Duration timeout, TimePoint now) {
  Decay(now);
  if (!active() || timeout > shed_timeout_) return false;
  allowance_ += (kSentPerServed * served_ + kTolerated) / offered_;
  if (allowance_ >= 1) {
    --allowance_;
    return false;
  }
  ++offered_;
  return true;
}

}  // namespace darpc::internal
