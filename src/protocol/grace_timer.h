#pragma once

#include "src/base/closure.h"
#include "src/base/timer.h"

namespace darpc::internal {

class Endpoint;

// Bounds how long a device can keep memory that its owner wants back. Unless it is stopped within
// the revoke grace it closes the connection, which destroys the queue pair.
class GraceTimer {
 public:
  // `force`, if there is one, runs when the peer's share of the grace is over.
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
