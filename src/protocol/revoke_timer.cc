#include "src/protocol/revoke_timer.h"

#include <algorithm>
#include <utility>

#include "src/base/text.h"
#include "src/protocol/endpoint.h"
#include "src/transport/common/one_sided.h"

namespace darpc::internal {
namespace {

// Even with a short grace, a healthy device must not be mistaken for a hung device.
constexpr absl::Duration kMinDevicePhase = absl::Milliseconds(100);

}  // namespace

void RevokeTimer::Start(Endpoint& endpoint, Closure force) {
  if (endpoint.ended()) return;  // The device is done with all memory.
  endpoint_ = &endpoint;
  force_ = std::move(force);
  StartPhase(Phase::kPeer);
}

void RevokeTimer::StartPhase(Phase phase) {
  phase_ = phase;
  const absl::Duration quarter = endpoint_->link().one_sided()->grace() / 4;
  const absl::Duration time =
      phase == Phase::kPeer ? 3 * quarter : std::max(quarter, kMinDevicePhase);
  Loop& loop = endpoint_->loop();
  loop.SetTimer(timer_, After(loop.clock().Now(), time));
}

void RevokeTimer::OnPhaseOver() {
  const OneSided& device = *endpoint_->link().one_sided();
  if (device.registering() || phase_ == Phase::kPeer) {
    StartPhase(device.registering() ? Phase::kPeer : Phase::kDevice);
    if (force_) force_();
    return;
  }
  endpoint_->Abort(
      absl::UnavailableError(Cat("memory that was taken back was still in use after ",
                                 absl::FormatDuration(device.grace()), " (link.revoke_grace)")));
}

}  // namespace darpc::internal
