#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/address.h"
#include "src/transport/transports.h"

namespace darpc::internal {

// A server's listeners: on one port, for each of its host's addresses and each transport that can
// serve it. For the manager's thread.
struct Listeners {
  // `hosts` is what the address's host resolved to. Logs what it passes over.
  static absl::StatusOr<Listeners> Open(const Address& address,
                                        const std::vector<SocketAddress>& hosts,
                                        const ListenSettings& settings,
                                        std::span<const TransportFactory> factories = Transports());

  uint16_t port = 0;
  std::vector<Transport> transports;
  std::vector<std::unique_ptr<Listener>> open;
};

}  // namespace darpc::internal
