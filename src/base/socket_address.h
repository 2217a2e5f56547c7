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

  // Returns nothing unless `host` is numeric. It never blocks.
  static std::optional<SocketAddress> FromLiteral(const std::string& host, uint16_t port);

  // Asks the system's resolver, which may block. The result is not empty.
  static absl::StatusOr<std::vector<SocketAddress>> Resolve(const std::string& host, uint16_t port);

  // Returns the addresses of the interfaces in this network namespace.
  static absl::StatusOr<std::vector<SocketAddress>> OfInterfaces(uint16_t port);

  // Returns the address, with port 0, from which `peer` is dialled by way of `local`. That is an IP
  // address of this host, or the name of an interface.
  static absl::StatusOr<SocketAddress> SourceFor(const SocketAddress& peer,
                                                 const std::string& local);

  bool is_ipv6() const { return any_.sa_family == AF_INET6; }
  bool is_wildcard() const;
  bool is_loopback() const;

  // Tells whether this is the wildcard or an address of this network namespace.
  absl::StatusOr<bool> IsLocal() const;

  std::string host() const;
  uint16_t port() const { return ntohs(is_ipv6() ? v6_.sin6_port : v4_.sin_port); }
  SocketAddress WithPort(uint16_t port) const;
  std::string ToString() const;

  // The pointer is not const, because librdmacm's parameters are not.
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
