#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace darpc {

// What carries a connection.
enum class Transport {
  kShm,   // Rings in memory shared by two processes of one host.
  kRdma,  // A reliable connection on an InfiniBand, RoCE or iWARP device.
  kTcp,   // A TCP connection, for hosts without RDMA.
};

// Returns the transport's scheme in an address: "shm", "rdma" or "tcp".
std::string_view TransportName(Transport transport);

// The other end of a connection.
struct Peer {
  std::string host = {};          // It is a numeric IP address, local for a client on shm.
  uint16_t port = 0;              // It is zero for a client on shm.
  std::optional<pid_t> pid = {};  // It is known only on shm.

  // Returns "192.0.2.1:40312", "[2001:db8::1]:40312" or "127.0.0.1 (pid 4711)".
  std::string ToString() const;
};

}  // namespace darpc
