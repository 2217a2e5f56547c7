#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace darpc::internal {

// An IPv4 or IPv6 address with a port.
class SocketAddress {
 public:
  // `address` must be of one of the two families.
  explicit SocketAddress(const sockaddr& address);

  // Empty unless `host` is numeric. Never blocks.
  static std::optional<SocketAddress> FromLiteral(const std::string& host, uint16_t port);

  // Asks the system's resolver, which may block. The result is not empty.
  static absl::StatusOr<std::vector<SocketAddress>> Resolve(const std::string& host, uint16_t port);

  // Those of the interfaces in this network namespace.
  static absl::StatusOr<std::vector<SocketAddress>> OfInterfaces(uint16_t port);

  bool is_ipv6() const { return any_.sa_family == AF_INET6; }
  bool is_wildcard() const;
  bool is_loopback() const;

  // Whether it is an address of this network namespace, the wildcard included.
  absl::StatusOr<bool> IsLocal() const;

  std::string host() const;
  uint16_t port() const { return ntohs(is_ipv6() ? v6_.sin6_port : v4_.sin_port); }
  SocketAddress WithPort(uint16_t port) const;
  std::string ToString() const;

  // Not const, as librdmacm's functions are not.
  sockaddr* get() { return &any_; }
  socklen_t size() const { return is_ipv6() ? sizeof v6_ : sizeof v4_; }

 private:
  union {
    sockaddr any_;
    sockaddr_in v4_;
    sockaddr_in6 v6_ = {};
  };
};

}  // namespace darpc::internal
