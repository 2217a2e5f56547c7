#include "services/namenode/datanode/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/common/protocol.h"
#include "src/program/address_scope.h"
#include "src/program/printable.h"

namespace namenode {
namespace {

std::optional<in6_addr> ParseIpv6(const std::string& host) {
  in6_addr address = {};
  if (inet_pton(AF_INET6, host.c_str(), &address) != 1) return std::nullopt;
  return address;
}

bool IsNameOrIpv4(const std::string& host) {
  return !host.empty() && std::ranges::all_of(host, [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  });
}

bool StaysOnThisMachine(const DatanodeAddress& address) {
  return darpc::program::ScopeOf(address.ToString()) == darpc::program::AddressScope::kThisHost;
}

// Returns nothing unless `address` is an IP address.
std::optional<std::string> NumericHost(const sockaddr& address) {
  const socklen_t size = address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  std::array<char, NI_MAXHOST> text = {};
  if (getnameinfo(&address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return std::nullopt;
  }
  return text.data();
}

std::optional<std::string> SourceAddressFor(const std::string& peer) {
  addrinfo hints = {};
  hints.ai_flags = AI_NUMERICHOST;
  hints.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(peer.c_str(), "1", &hints, &found) != 0) return std::nullopt;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  const int fd = socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (fd < 0) return std::nullopt;
  sockaddr_storage storage = {};
  auto* const source = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  const bool known =
      connect(fd, found->ai_addr, found->ai_addrlen) == 0 && getsockname(fd, source, &size) == 0;
  close(fd);
  return known ? NumericHost(*source) : std::nullopt;
}

}  // namespace

absl::StatusOr<DatanodeAddress> DatanodeAddress::Parse(std::string_view text) {
  absl::Status invalid = absl::InvalidArgumentError(absl::StrCat(
      "the address ", darpc::program::Quoted(text.substr(0, 300)),
      " needs the form HOST:PORT, bare or after rdma://, shm:// or tcp://, in at most ",
      kMaxHostBytes - 4, " bytes"));
  if (text.size() > kMaxHostBytes - 4) return invalid;  // Its port may gain four digits.
  DatanodeAddress address;
  for (const std::string scheme : {"rdma://", "shm://", "tcp://"}) {
    if (absl::AsciiStrToLower(std::string(text)).starts_with(scheme)) address.scheme = scheme;
  }
  text.remove_prefix(address.scheme.size());

  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return invalid;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, address.port);
  if (error != std::errc() || stop != end) return invalid;

  const std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  address.host = bracketed ? host.substr(1, host.size() - 2) : host;
  const std::string unscoped = address.host.substr(0, address.host.find('%'));
  if (bracketed ? !ParseIpv6(unscoped).has_value() : !IsNameOrIpv4(address.host)) return invalid;
  return address;
}

std::string DatanodeAddress::ToString() const {
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return absl::StrCat(scheme, is_ipv6 ? "[" : "", host, is_ipv6 ? "]:" : ":", port);
}

bool DatanodeAddress::is_wildcard() const {
  if (const std::optional<in6_addr> v6 = ParseIpv6(host)) return IN6_IS_ADDR_UNSPECIFIED(&*v6);
  in_addr v4 = {};
  return inet_aton(host.c_str(), &v4) != 0 && v4.s_addr == INADDR_ANY;
}

bool DatanodeAddress::is_local_only() const {
  if (scheme == "shm://" || absl::AsciiStrToLower(host) == "localhost") return true;
  in_addr v4 = {};
  const bool is_numeric = ParseIpv6(host).has_value() || inet_aton(host.c_str(), &v4) != 0;
  return is_numeric && StaysOnThisMachine(*this);
}

absl::StatusOr<DatanodeAddress> DatanodeAddress::WithSourceAddressFor(
    const std::string& peer) const {
  const std::optional<std::string> source = SourceAddressFor(peer);
  // A listener on [::] takes IPv4 too, but one on 0.0.0.0 no IPv6.
  if (source.has_value() && (ParseIpv6(host).has_value() || IsNameOrIpv4(*source))) {
    return DatanodeAddress{scheme, *source, port};
  }
  return absl::FailedPreconditionError(
      absl::StrCat("cannot tell where clients reach ", ToString(), "; give --advertise"));
}

bool IsThisMachine(const std::string& host) {
  if (StaysOnThisMachine({.host = host})) return true;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr != nullptr && NumericHost(*each->ifa_addr) == host) return true;
  }
  return false;
}

}  // namespace namenode
