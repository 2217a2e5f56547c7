#include "src/protocol/grace_timer.h"

#include <algorithm>
#include <utility>

#include "src/base/text.h"
#include "src/protocol/endpoint.h"
#include "src/transport/common/one_sided.h"

namespace darpc::internal {
namespace {

// However short the grace, a healthy device must not be taken for one that hangs.
constexpr absl::Duration kLeastForDevice = absl::Milliseconds(100);

}  // namespace

void GraceTimer::Start(Endpoint& endpoint, Closure force) {
  if (endpoint.ended()) return;  // The device is done with all memory.
  endpoint_ = &endpoint;
  force_ = std::move(force);
  Await(Share::kPeers);
}

void GraceTimer::Await(Share share) {
  share_ = share;
  const absl::Duration quarter = endpoint_->link().one_sided()->grace() / 4;
  const absl::Duration time =
      share == Share::kPeers ? 3 * quarter : std::max(quarter, kLeastForDevice);
  Loop& loop = endpoint_->loop();
  loop.SetTimer(timer_, After(loop.clock().Now(), time));
}

void GraceTimer::OnShareOver() {
  const OneSided& device = *endpoint_->link().one_sided();
  if (device.registering() || share_ == Share::kPeers) {
    Await(device.registering() ? Share::kPeers : Share::kDevices);
    if (force_) force_();
    return;
  }
  endpoint_->Abort(
      absl::UnavailableError(Cat("memory that was taken back was still in use after ",
                                 absl::FormatDuration(device.grace()), " (link.revoke_grace)")));
}

}  // namespace darpc::internal
