// Addresses as users write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/transport.h"

namespace darpc::internal {

// [SCHEME://]HOST:PORT
struct Address {
  std::optional<Transport> transport;  // Empty for a bare address.
  std::string host;                    // Without brackets.
  uint16_t port = 0;
  std::vector<Transport> allowed = {};  // Empty for all.

  // Applies the option `transports`. An error if that leaves none.
  absl::Status RestrictTo(std::vector<Transport> transports);
  bool Allows(Transport candidate) const;
  std::string ToString() const;
};

// Port 0 stands for any free port.
absl::StatusOr<Address> ParseServerAddress(std::string_view text);

// One or more addresses with commas between them.
absl::StatusOr<std::vector<Address>> ParseClientAddresses(std::string_view text);

// HOST:PORT, with an IPv6 host in brackets.
std::string JoinHostPort(std::string_view host, uint16_t port);

}  // namespace darpc::internal
