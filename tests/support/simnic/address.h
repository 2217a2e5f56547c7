#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>

namespace darpc::simnic {

// An IP address with a port. The host is in inet_ntop's canonical form, so equal text means an
// equal address.
struct Address {
  // Returns nothing unless `address` is IPv4 or IPv6.
  static std::optional<Address> From(const sockaddr* address);
  sockaddr_storage ToSockaddr() const;

  bool IsV6() const { return host.find(':') != std::string::npos; }
  bool IsWildcard() const { return host == "0.0.0.0" || host == "::"; }
  bool IsLoopback() const { return host.starts_with("127.") || host == "::1"; }

  std::string host;
  uint16_t port = 0;
};

}  // namespace darpc::simnic
