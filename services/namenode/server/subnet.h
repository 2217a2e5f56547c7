#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace namenode {

// A range of IP addresses, as an immutable value. An IPv4 address counts as its IPv4-mapped IPv6
// address.
class Subnet {
 public:
  // Accepts "192.0.2.0/24", "2001:db8::/32", or a single address.
  static absl::StatusOr<Subnet> Parse(const std::string& text);

  // `host` is a numeric address.
  bool Contains(const std::string& host) const;

 private:
  using Address = std::array<uint8_t, 16>;

  Subnet(const Address& base, int bits) : base_(base), bits_(bits) {}

  static std::optional<Address> ParseAddress(const std::string& text);

  Address base_;
  int bits_;
};

}  // namespace namenode
