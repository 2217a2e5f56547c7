#include "src/base/socket_address.h"

#include <ifaddrs.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "src/base/address.h"
#include "src/base/errors.h"
#include "src/base/fd.h"
#include "src/base/fork.h"
#include "src/base/thread.h"

namespace darpc::internal {
namespace {

bool IsInternet(const sockaddr* address) {
  return address != nullptr && (address->sa_family == AF_INET || address->sa_family == AF_INET6);
}

absl::StatusOr<std::vector<SocketAddress>> LookUp(const std::string& host, uint16_t port,
                                                  int flags) {
  addrinfo hints = {};
  hints.ai_flags = flags;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &list); error != 0) {
    return ConnectError(ConnectFailure::kNameNotFound,
                        Cat("name not found: ", host, ": ", gai_strerror(error)));
  }
  std::vector<SocketAddress> found;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    const SocketAddress address = SocketAddress(*entry->ai_addr).WithPort(port);
    if (std::ranges::count(found, address.host(), &SocketAddress::host) == 0) {
      found.push_back(address);
    }
  }
  freeaddrinfo(list);
  return found;
}

struct InterfaceAddress {
  std::string interface;
  SocketAddress address;
};

absl::StatusOr<std::vector<InterfaceAddress>> ListInterfaces() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return SystemError("cannot list the network interfaces", errno);
  std::vector<InterfaceAddress> found;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (IsInternet(entry->ifa_addr))
      found.push_back({entry->ifa_name, SocketAddress(*entry->ifa_addr)});
  }
  freeifaddrs(list);
  return found;
}

}  // namespace

SocketAddress::SocketAddress(const sockaddr& address) {
  std::memcpy(&v6_, &address, address.sa_family == AF_INET6 ? sizeof v6_ : sizeof v4_);
  if (is_ipv6() && IN6_IS_ADDR_V4MAPPED(&v6_.sin6_addr)) {
    sockaddr_in plain = {
        .sin_family = AF_INET, .sin_port = v6_.sin6_port, .sin_addr{}, .sin_zero{}};
    std::memcpy(&plain.sin_addr, &v6_.sin6_addr.s6_addr[12], sizeof plain.sin_addr);
    v4_ = plain;
  }
}

std::optional<SocketAddress> SocketAddress::FromLiteral(const std::string& host, uint16_t port) {
  if (host.find('\0') != std::string::npos) return std::nullopt;
  const auto found = LookUp(host, port, AI_NUMERICHOST);
  return found.ok() ? std::optional(found->front()) : std::nullopt;
}

absl::StatusOr<std::vector<SocketAddress>> SocketAddress::Resolve(const std::string& host,
                                                                  uint16_t port) {
  if (const std::optional<SocketAddress> literal = FromLiteral(host, port))
    return std::vector{*literal};
  // A thread that has used the resolver takes its lock once more as it exits, so that has to happen
  // within the delay too.
  const ForkDelay delay;
  absl::StatusOr<std::vector<SocketAddress>> found;
  absl::StatusOr<std::thread> thread =
      StartThread("darpc-lookup", [&] { found = LookUp(host, port, 0); });
  DARPC_RETURN_IF_ERROR(thread.status());
  thread->join();
  if (!found.ok()) DARPC_RETURN_IF_ERROR(CheckSpareDescriptors());
  return found;
}

absl::StatusOr<std::vector<SocketAddress>> SocketAddress::OfInterfaces(uint16_t port) {
  const absl::StatusOr<std::vector<InterfaceAddress>> all = ListInterfaces();
  DARPC_RETURN_IF_ERROR(all.status());
  std::vector<SocketAddress> found;
  for (const InterfaceAddress& each : *all) found.push_back(each.address.WithPort(port));
  return found;
}

absl::StatusOr<SocketAddress> SocketAddress::SourceFor(const SocketAddress& peer,
                                                       const std::string& local) {
  if (const std::optional<SocketAddress> literal = FromLiteral(local, 0)) {
    if (literal->is_ipv6() == peer.is_ipv6()) return *literal;
    return ConnectError(ConnectFailure::kNoRoute,
                        Cat("no route from ", local, " to ", peer.host()));
  }
  const absl::StatusOr<std::vector<InterfaceAddress>> all = ListInterfaces();
  DARPC_RETURN_IF_ERROR(all.status());
  for (const auto& [interface, address] : *all) {
    if (interface == local && address.is_ipv6() == peer.is_ipv6()) return address.WithPort(0);
  }
  return ConnectError(ConnectFailure::kNoRoute,
                      Cat("no route: there is no interface ", local, " with an IPv",
                          peer.is_ipv6() ? 6 : 4, " address (local_addresses)"));
}

bool SocketAddress::is_wildcard() const {
  return is_ipv6() ? IN6_IS_ADDR_UNSPECIFIED(&v6_.sin6_addr) : v4_.sin_addr.s_addr == INADDR_ANY;
}

bool SocketAddress::is_loopback() const {
  return is_ipv6() ? IN6_IS_ADDR_LOOPBACK(&v6_.sin6_addr)
                   : ntohl(v4_.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

absl::StatusOr<bool> SocketAddress::IsLocal() const {
  if (is_wildcard() || is_loopback()) return true;
  // This asks the interfaces, since with ip_nonlocal_bind set any address at all can be bound.
  const absl::StatusOr<std::vector<SocketAddress>> local = OfInterfaces(0);
  DARPC_RETURN_IF_ERROR(local.status());
  return std::ranges::count(*local, host(), &SocketAddress::host) != 0;
}

std::string SocketAddress::host() const {
  std::array<char, NI_MAXHOST> text = {};
  getnameinfo(&any_, size(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

SocketAddress SocketAddress::WithPort(uint16_t port) const {
  SocketAddress result = *this;
  (is_ipv6() ? result.v6_.sin6_port : result.v4_.sin_port) = htons(port);
  return result;
}

std::string SocketAddress::ToString() const { return JoinHostPort(host(), port()); }

}  // namespace darpc::internal
