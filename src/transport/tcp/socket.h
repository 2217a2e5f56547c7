// Operations on TCP sockets. None of them blocks, delays a small write or raises SIGPIPE.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "src/base/bytes.h"
#include "src/base/fd.h"
#include "src/base/socket_address.h"

namespace darpc::internal::tcp {

// Fails as `TransportFactory::listen` does.
absl::StatusOr<Fd> ListenOn(SocketAddress address, int backlog);

// Once the socket is writable, `FinishConnecting` gives the result. Both mark a failure's cause.
absl::StatusOr<Fd> StartConnecting(SocketAddress address, std::optional<SocketAddress> source = {});
absl::Status FinishConnecting(const Fd& socket, const SocketAddress& address);

absl::StatusOr<SocketAddress> LocalAddress(const Fd& socket);
absl::StatusOr<SocketAddress> PeerAddress(const Fd& socket);

// Each returns how many bytes it moved, which is none if it would have had to wait. An error,
// `PeerClosed` among them, is final.
absl::StatusOr<size_t> Send(const Fd& socket, Bytes bytes);
absl::StatusOr<size_t> Receive(const Fd& socket, std::span<std::byte> room);

// Returns the next byte if it has arrived, and leaves it in the socket.
absl::StatusOr<std::optional<std::byte>> PeekFirstByte(const Fd& socket);

// Has the kernel check that the peer's host is there, whenever the connection is idle.
void EnableKeepAlive(const Fd& socket);

// Tells whether the peer's kernel has stopped acknowledging what this side sends.
bool IsUnanswered(const Fd& socket);

// Makes closing the socket discard unacknowledged data and reset the connection.
void ResetOnClose(const Fd& socket);

}  // namespace darpc::internal::tcp
