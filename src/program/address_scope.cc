#include "src/program/address_scope.h"

#include <netdb.h>
#include <netinet/in.h>

#include <memory>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace darpc::program {
namespace {

bool IsLoopback(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    const in_addr v4 = reinterpret_cast<const sockaddr_in&>(address).sin_addr;
    return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  const in6_addr& v6 = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&v6) ||
         (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET);
}

}  // namespace

AddressParts SplitAddress(std::string_view address) {
  absl::string_view rest = absl::StripAsciiWhitespace({address.data(), address.size()});
  AddressParts parts;
  if (const size_t end = rest.find("://"); end != absl::string_view::npos) {
    parts.scheme = absl::AsciiStrToLower(rest.substr(0, end));
    rest.remove_prefix(end + 3);
  }
  const size_t colon = rest.rfind(':');
  if (colon != absl::string_view::npos) parts.port = std::string(rest.substr(colon + 1));
  parts.host = std::string(absl::StripSuffix(absl::StripPrefix(rest.substr(0, colon), "["), "]"));
  return parts;
}

AddressScope ScopeOf(std::string_view address) {
  const auto [scheme, host, port] = SplitAddress(address);
  if (scheme == "shm") return AddressScope::kThisHost;
  if (port.empty()) return AddressScope::kUnknown;

  addrinfo hints = {};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return AddressScope::kUnknown;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    if (!IsLoopback(*entry->ai_addr)) return AddressScope::kOtherHosts;
  }
  return AddressScope::kThisHost;
}

}  // namespace darpc::program
