#include "src/base/address.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "darpc/log.h"
#include "src/base/errors.h"
#include "src/base/socket_address.h"

namespace darpc {

std::string_view TransportName(Transport transport) {
  switch (transport) {
    case Transport::kShm:
      return "shm";
    case Transport::kRdma:
      return "rdma";
    case Transport::kTcp:
      return "tcp";
  }
  return "unknown";
}

std::string Peer::ToString() const {
  if (port == 0 && pid.has_value()) return internal::Cat(host, " (pid ", *pid, ")");
  return internal::JoinHostPort(host, port);
}

namespace internal {
namespace {

constexpr size_t kMaxHostSize = 253;

std::string_view Trimmed(std::string_view text) {
  while (!text.empty() && absl::ascii_isspace(text.front())) text.remove_prefix(1);
  while (!text.empty() && absl::ascii_isspace(text.back())) text.remove_suffix(1);
  return text;
}

bool IsHostName(std::string_view host) {
  return !host.empty() && host.size() <= kMaxHostSize && std::ranges::all_of(host, [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  });
}

absl::StatusOr<Address> Parse(std::string_view text, int lowest_port) {
  const auto invalid = [text](std::string_view why) {
    return absl::InvalidArgumentError(
        Cat("invalid address \"", Printable(Truncated(text, 300)), "\": ", why));
  };
  Address address;
  std::string_view rest = Trimmed(text);

  if (const size_t end = rest.find("://"); end != std::string_view::npos) {
    const std::string scheme = absl::AsciiStrToLower(Cat(rest.substr(0, end)));
    for (const Transport transport : {Transport::kShm, Transport::kRdma, Transport::kTcp}) {
      if (scheme == TransportName(transport)) address.transport = transport;
    }
    if (scheme == "grpc") {
      address.transport = Transport::kTcp;
      address.protocol = Protocol::kGrpc;
    }
    if (!address.transport.has_value()) {
      return invalid("the scheme must be rdma://, shm://, tcp:// or grpc://");
    }
    rest.remove_prefix(end + 3);
  }

  const size_t colon = rest.rfind(':');
  if (colon == std::string_view::npos || rest.ends_with(']')) {
    return invalid("it needs the form HOST:PORT, as in 127.0.0.1:9060");
  }
  const std::string_view port = rest.substr(colon + 1);
  const auto [end, error] = std::from_chars(port.data(), port.data() + port.size(), address.port);
  if (error != std::errc() || end != port.data() + port.size() || address.port < lowest_port) {
    return invalid(Cat("the port must be a number from ", lowest_port, " to 65535"));
  }

  const std::string_view host = rest.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    address.host = host.substr(1, host.size() - 2);
    if (address.host.find(':') == std::string::npos ||
        !SocketAddress::FromLiteral(address.host, 0).has_value()) {
      return invalid("the brackets must hold an IPv6 address");
    }
  } else if (IsHostName(host)) {
    address.host = host;
  } else {
    return invalid("the host must be a name, an IPv4 address, or an IPv6 address in brackets");
  }
  return address;
}

}  // namespace

absl::Status Address::RestrictTo(std::vector<Transport> transports) {
  allowed = std::move(transports);
  if (tls != nullptr && allowed.empty()) allowed = {transport.value_or(Transport::kTcp)};
  if (!transport.has_value() || Allows(*transport)) return absl::OkStatus();
  return absl::InvalidArgumentError(Cat("invalid option: transports leaves out ",
                                        TransportName(*transport), ", which ", ToString(),
                                        " names"));
}

bool Address::Allows(Transport candidate) const {
  return transport.value_or(candidate) == candidate &&
         (allowed.empty() || std::ranges::count(allowed, candidate) > 0);
}

std::string Address::HostAndPort() const { return JoinHostPort(ip.empty() ? host : ip, port); }

std::string Address::ToString() const {
  if (!transport.has_value()) return HostAndPort();
  const std::string_view scheme = protocol == Protocol::kGrpc ? "grpc" : TransportName(*transport);
  return Cat(scheme, "://", HostAndPort());
}

absl::StatusOr<Address> ParseServerAddress(std::string_view text) { return Parse(text, 0); }

absl::StatusOr<std::vector<Address>> ParseClientAddresses(std::string_view text) {
  std::vector<Address> addresses;
  for (;;) {
    const size_t comma = text.find(',');
    absl::StatusOr<Address> address = Parse(text.substr(0, comma), 1);
    DARPC_RETURN_IF_ERROR(address.status());
    addresses.push_back(*std::move(address));
    if (comma == std::string_view::npos) return addresses;
    text.remove_prefix(comma + 1);
  }
}

std::string JoinHostPort(std::string_view host, uint16_t port) {
  return host.find(':') == std::string_view::npos ? Cat(host, ":", port)
                                                  : Cat("[", host, "]:", port);
}

}  // namespace internal
}  // namespace darpc
