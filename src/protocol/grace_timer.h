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
  enum class Share : bool { kPeers, kDevices };

  void Await(Share share);
  void OnShareOver();

  Endpoint* endpoint_ = nullptr;
  Closure force_;
  Share share_ = Share::kPeers;
  Timer timer_{[this] { OnShareOver(); }};
};

}  // namespace darpc::internal
