// The address that a datanode gives out.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace namenode {

struct DatanodeAddress {
  // [SCHEME://]HOST:PORT, as darpc takes it.
  static absl::StatusOr<DatanodeAddress> Parse(std::string_view text);

  std::string ToString() const;
  bool is_wildcard() const;

  // Whether it is of no use to another machine, as an address to give out. A host name other than
  // localhost may mean something else there, so it does not count.
  bool is_local_only() const;

  // With that address of this machine for its host from which it would reach `peer`, which is
  // numeric. It asks the routing table, and sends nothing.
  absl::StatusOr<DatanodeAddress> Facing(const std::string& peer) const;

  std::string scheme = {};  // With its "://", or empty.
  std::string host = {};    // Without brackets.
  uint16_t port = 0;
};

// Whether the numeric address `host` is one of this machine's. It sends nothing.
bool IsThisMachine(const std::string& host);

}  // namespace namenode
