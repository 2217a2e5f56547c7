#include "services/namenode/server/subnet.h"

#include <arpa/inet.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/common/path.h"

namespace namenode {
namespace {

constexpr int kIpv4Bits = 32;
constexpr int kIpv6Bits = 128;

bool IsIpv4(const std::string& address) { return address.find(':') == std::string::npos; }

}  // namespace

std::optional<Subnet::Address> Subnet::ParseAddress(const std::string& text) {
  Address address = {};
  const std::string ipv6 = IsIpv4(text) ? "::ffff:" + text : text;
  const bool parsed = text.find_first_of(".:") != std::string::npos &&
                      inet_pton(AF_INET6, ipv6.c_str(), address.data()) == 1;
  return parsed ? std::optional(address) : std::nullopt;
}

absl::StatusOr<Subnet> Subnet::Parse(const std::string& text) {
  const size_t slash = text.find('/');
  const std::string host = text.substr(0, slash);
  const std::optional<Address> base = ParseAddress(host);
  const int most = IsIpv4(host) ? kIpv4Bits : kIpv6Bits;
  int bits = most;
  if (!base.has_value() ||
      (slash != std::string::npos && !absl::SimpleAtoi(text.substr(slash + 1), &bits)) ||
      bits < 0 || bits > most) {
    return absl::InvalidArgumentError(
        absl::StrCat(QuotePath(text), " is not a subnet such as 192.0.2.0/24 or 2001:db8::/32"));
  }
  return Subnet(*base, kIpv6Bits - most + bits);
}

bool Subnet::Contains(const std::string& host) const {
  const std::optional<Address> address = ParseAddress(host.substr(0, host.find('%')));
  if (!address.has_value()) return false;
  for (int bit = 0; bit < bits_; ++bit) {
    if ((((*address)[bit / 8] ^ base_[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

}  // namespace namenode
