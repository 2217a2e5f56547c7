// Parses the addresses that users write.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/transport.h"

namespace darpc::internal {

class TlsContext;

// An address has the form [SCHEME://]HOST:PORT.
struct Address {
  std::optional<Transport> transport;  // It is empty if the address has no scheme.
  std::string host;                    // An IPv6 host has no brackets here.
  uint16_t port = 0;
  std::vector<Transport> allowed = {};   // An empty list allows every transport.
  Protocol protocol = Protocol::kDarpc;  // The scheme grpc stands for gRPC on tcp.
  std::shared_ptr<TlsContext> tls = {};  // It is null unless tcp is to be encrypted.

  // If this is not empty, it is the one IP address of `host` to dial. TLS still checks `host`.
  std::string ip = {};
  bool is_only_ip = false;  // `host` has no other IP address now.

  // If this is not empty, it is the IP address or the interface from which to dial.
  std::string local = {};

  // Applies the option `transports`, and fails if the option excludes the address's scheme. Set
  // `tls` first, because it leaves out the transports that nobody has named.
  absl::Status RestrictTo(std::vector<Transport> transports);
  bool Allows(Transport candidate) const;
  std::string HostAndPort() const;
  std::string ToString() const;
};

// Port 0 stands for any free port.
absl::StatusOr<Address> ParseServerAddress(std::string_view text);

// Parses one or more addresses with commas between them.
absl::StatusOr<std::vector<Address>> ParseClientAddresses(std::string_view text);

// Returns HOST:PORT, with an IPv6 host in brackets.
std::string JoinHostPort(std::string_view host, uint16_t port);

}  // namespace darpc::internal
