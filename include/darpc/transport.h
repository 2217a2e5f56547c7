#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace darpc {

// What carries a connection.
enum class Transport {
  kShm,   // Rings in memory shared by two processes of one host.
  kRdma,  // A reliable connection on an InfiniBand, RoCE or iWARP device.
  kTcp,   // A TCP connection, for hosts without RDMA.
};

// Returns the transport's scheme in an address: "shm", "rdma" or "tcp".
std::string_view TransportName(Transport transport);

// What the two sides of a connection speak.
enum class Protocol {
  kDarpc,  // darpc's own protocol, on any transport.
  kGrpc,   // gRPC over HTTP/2, on tcp.
};

// Who a peer is, according to a TLS certificate that a trusted authority has issued.
struct Certificate {
  std::string subject = {};  // It has the form of RFC 2253, such as "CN=ada,O=Example".
  std::string common_name = {};

  // These are the subject's alternative names.
  std::vector<std::string> dns_names = {};
  std::vector<std::string> uris = {};

  friend bool operator==(const Certificate&, const Certificate&) = default;
};

// The other end of a connection.
struct Peer {
  std::string host = {};          // It is a numeric IP address, local for a client on shm.
  uint16_t port = 0;              // It is zero for a client on shm.
  std::optional<pid_t> pid = {};  // It is known only on shm.

  // It is null unless the peer has shown a certificate, and this side has verified it.
  std::shared_ptr<const Certificate> certificate = {};

  // Returns "192.0.2.1:40312", "[2001:db8::1]:40312" or "127.0.0.1 (pid 4711)".
  std::string ToString() const;
};

}  // namespace darpc
