#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "src/base/address.h"
#include "src/transport/transports.h"

namespace darpc::internal {

struct Dialled {
  std::unique_ptr<Link> link;
  std::string passed_over;  // Why each earlier candidate was not taken.
};

// One try to get a Link to an address: looks the name up afresh, then goes through the transports
// that the address allows, fastest first. One that has used up its share of the time without an
// answer goes on beside the next. A Dial belongs to the holder of `loop`, and destroying it gives
// up.
class Dial {
 public:
  // Runs once, in a posted task, within the timeout. It may destroy the Dial.
  using Done = absl::AnyInvocable<void(absl::StatusOr<Dialled>)>;

  // `core` is the one to ask the server for.
  Dial(const Address& address, const LinkOptions& options, std::optional<int> core,
       absl::Duration timeout, std::shared_ptr<LoopInterface> loop, Done done,
       std::span<const TransportFactory> factories = Transports());
  Dial(const Dial&) = delete;
  Dial& operator=(const Dial&) = delete;
  ~Dial();

 private:
  class Impl;

  const std::shared_ptr<Done> done_;
  const std::shared_ptr<Impl> impl_;
};

}  // namespace darpc::internal
