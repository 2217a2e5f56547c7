// Each connection has a Unix socket, which carries the preambles, the memfd and then doorbells. Its
// hang-up reports the peer's death. Its name is abstract, so it belongs to the network namespace
// and leaves nothing in the file system.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/bytes.h"
#include "src/base/fd.h"
#include "src/base/socket_address.h"

namespace darpc::internal::shm {

// Fails with ALREADY_EXISTS if the name is taken.
absl::StatusOr<Fd> ListenOn(const SocketAddress& address, int backlog);

// Fails with NOT_FOUND if nobody listens on this exact address, or ABORTED if the backlog is full.
absl::StatusOr<Fd> ConnectTo(const SocketAddress& address);

// Returns the wildcard addresses whose listeners also serve `address`.
std::vector<SocketAddress> WildcardsFor(const SocketAddress& address);

struct Packet {
  std::vector<std::byte> bytes;
  Fd attached;
};

absl::Status SendPacket(const Fd& socket, Bytes bytes, const Fd& attached = {});

// Returns nothing if no packet has arrived yet.
absl::StatusOr<std::optional<Packet>> ReceivePacket(const Fd& socket);

std::optional<pid_t> PeerPid(const Fd& socket);

void RingDoorbell(const Fd& socket);

// Returns false if the peer has hung up.
bool ClearDoorbell(const Fd& socket);

}  // namespace darpc::internal::shm
