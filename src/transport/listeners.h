#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/address.h"
#include "src/transport/transports.h"

namespace darpc::internal {

// A server's Listeners on one port: one for each of its host's addresses and each transport that
// can serve the address. Only the manager thread may use them.
struct Listeners {
  // `hosts` is what the address's host resolved to. Transports that are skipped are logged.
  static absl::StatusOr<Listeners> Open(const Address& address,
                                        const std::vector<SocketAddress>& hosts,
                                        const ListenSettings& settings,
                                        std::span<const TransportFactory> factories = Transports());

  uint16_t port = 0;
  std::vector<Transport> transports;
  std::vector<std::unique_ptr<Listener>> open;
};

}  // namespace darpc::internal
