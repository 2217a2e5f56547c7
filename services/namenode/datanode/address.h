// The address at which a datanode listens, or that it advertises to clients.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace namenode {

struct DatanodeAddress {
  // Accepts [SCHEME://]HOST:PORT, as darpc does.
  static absl::StatusOr<DatanodeAddress> Parse(std::string_view text);

  std::string ToString() const;
  bool is_wildcard() const;

  // Whether other machines cannot use this address. A host name other than localhost does not
  // count, since it may resolve differently there.
  bool is_local_only() const;

  // Returns a copy whose host is the local address from which this machine would reach the numeric
  // address `peer`. It asks the routing table, and sends nothing.
  absl::StatusOr<DatanodeAddress> WithSourceAddressFor(const std::string& peer) const;

  std::string scheme = {};  // With its "://", or empty.
  std::string host = {};    // Without brackets.
  uint16_t port = 0;
};

// Whether the numeric address `host` is one of this machine's. It sends nothing.
bool IsThisMachine(const std::string& host);

}  // namespace namenode
