#pragma once

#include "src/base/closure.h"
#include "src/base/timer.h"

namespace darpc::internal {

class Endpoint;

// Bounds how long a device can keep memory that its owner wants back. Unless the timer is stopped
// within the revoke grace, it closes the connection, which destroys the queue pair. An offer or a
// Transfer owns it, and only the Loop's holder may call it.
class RevokeTimer {
 public:
  // The peer gets the first part of the grace, after which `force` runs. The device gets the rest.
  void Start(Endpoint& endpoint, Closure force = nullptr);
  void Stop() { timer_.Stop(); }

 private:
  enum class Phase : bool { kPeer, kDevice };

  void StartPhase(Phase phase);
  void OnPhaseOver();

  Endpoint* endpoint_ = nullptr;
  Closure force_;
  Phase phase_ = Phase::kPeer;
  Timer timer_{[this] { OnPhaseOver(); }};
};

}  // namespace darpc::internal
