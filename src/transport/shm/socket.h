// The Unix socket beside the rings. It carries the preambles and the memfd, then doorbells, and its
// hang-up tells of the peer's death. Its name is abstract: it belongs to the network namespace and
// leaves nothing in the file system.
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

// ALREADY_EXISTS if the name is taken.
absl::StatusOr<Fd> ListenOn(const SocketAddress& address, int backlog);

// NOT_FOUND if nobody listens on exactly this address, and ABORTED while its backlog is full.
absl::StatusOr<Fd> ConnectTo(const SocketAddress& address);

// The wildcard addresses whose listeners also serve `address`.
std::vector<SocketAddress> WildcardsFor(const SocketAddress& address);

struct Packet {
  std::vector<std::byte> bytes;
  Fd attached;
};

absl::Status SendPacket(const Fd& socket, Bytes bytes, const Fd& attached = {});

// Empty if none has arrived yet.
absl::StatusOr<std::optional<Packet>> ReceivePacket(const Fd& socket);

std::optional<pid_t> PeerPid(const Fd& socket);

void RingDoorbell(const Fd& socket);

// False if the peer has hung up.
bool ClearDoorbell(const Fd& socket);

}  // namespace darpc::internal::shm
