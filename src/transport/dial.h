#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "src/base/address.h"
#include "src/base/clock.h"
#include "src/transport/transports.h"

namespace darpc::internal {

struct Dialled {
  std::unique_ptr<Link> link;
  std::string passed_over;  // This says why each earlier candidate was not taken.
  Duration queued{0};       // The timeout was extended by this wait for other dials.
};

// One attempt to get a Link to an address. It looks the name up afresh, then tries the allowed
// transports, fastest first. A transport that has not answered within its share of the time keeps
// trying while the next starts. Only the holder of `loop` may use a Dial, and destroying it cancels
// the attempt.
class Dial {
 public:
  // Runs once, in a posted task, within the timeout. It may destroy the Dial.
  using Done = absl::AnyInvocable<void(absl::StatusOr<Dialled>)>;

  // A Dial in the background waits for a DialPermit. Its timeout is extended for as long as the
  // dials ahead of it are succeeding. A Dial that a thread is blocked on starts at once.
  enum class Urgency : bool { kBlocking, kBackground };

  // The Dial asks the server for `core`.
  Dial(const Address& address, const LinkOptions& options, std::optional<int> core,
       absl::Duration timeout, std::shared_ptr<LoopInterface> loop, Done done,
       std::span<const TransportFactory> factories = Transports(),
       Urgency urgency = Urgency::kBlocking);
  Dial(const Dial&) = delete;
  Dial& operator=(const Dial&) = delete;
  ~Dial();

 private:
  class Impl;

  const std::shared_ptr<Done> done_;
  const std::shared_ptr<Impl> impl_;
};

}  // namespace darpc::internal
