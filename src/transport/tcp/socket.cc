#include "src/transport/tcp/socket.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "src/base/errors.h"
#include "src/transport/common/link.h"

namespace darpc::internal::tcp {
namespace {

// The kernel doubles its wait from 200 ms, so this many take a little over 6 s on a local network.
constexpr int kResendsToGiveUp = 5;
constexpr int kKeepAliveIdleSeconds = 5;

template <typename Value>
bool SetOption(const Fd& socket, int level, int option, const Value& value) {
  return setsockopt(socket.get(), level, option, &value, sizeof value) == 0;
}

template <typename Value>
bool GetOption(const Fd& socket, int level, int option, Value& value) {
  socklen_t size = sizeof value;
  return getsockopt(socket.get(), level, option, &value, &size) == 0;
}

// Accepted sockets inherit these options. With SO_REUSEADDR on both sides, no closed connection
// keeps a server off its port; listening is still exclusive. "::" serves IPv4 too, as on shm.
Fd NewSocket(const SocketAddress& address) {
  const int family = address.is_ipv6() ? AF_INET6 : AF_INET;
  Fd fd = Fd::Open([&] { return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
  const bool ready = fd && SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1) &&
                     SetOption(fd, SOL_SOCKET, SO_REUSEADDR, 1) &&
                     (family == AF_INET || SetOption(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0));
  return ready ? std::move(fd) : Fd();
}

absl::Status ListenError(const SocketAddress& address, int error) {
  switch (error) {
    case EADDRINUSE:
      return absl::AlreadyExistsError("the port is in use");
    case EADDRNOTAVAIL:
    case EAFNOSUPPORT:
      return absl::FailedPreconditionError(Cat(address.host(), " is not an address of this host"));
    case EACCES:
      return absl::FailedPreconditionError(
          Cat("port ", address.port(), " needs CAP_NET_BIND_SERVICE; choose one from 1024 up"));
    default:
      return SystemError("cannot listen on a TCP socket", error);
  }
}

absl::Status ConnectingError(const SocketAddress& address, int error) {
  switch (error) {
    case ECONNREFUSED:
      return ConnectError(ConnectFailure::kNobodyListening, "nobody is listening");
    case ENETUNREACH:
    case EHOSTUNREACH:
    case ENETDOWN:
    case EAFNOSUPPORT:
    case EACCES:  // A route or a firewall forbids it.
    case EPERM:
      return ConnectError(ConnectFailure::kNoRoute,
                          Cat("no route to ", address.host(), ": ", ErrnoText(error)));
    case ETIMEDOUT:
      return WithCause(ConnectFailure::kTimedOut,
                       absl::DeadlineExceededError("the host does not answer"));
    default:
      return SystemError("cannot connect a TCP socket", error);
  }
}

absl::StatusOr<SocketAddress> AddressBy(decltype(getsockname) ask, const Fd& socket) {
  sockaddr_storage storage = {};
  socklen_t size = sizeof storage;
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  if (ask(socket.get(), address, &size) != 0) return SystemError("a socket has no address", errno);
  return SocketAddress(*address);
}

// Interprets what `send` or `recv` has just returned.
absl::StatusOr<size_t> BytesOrError(ssize_t result) {
  if (result > 0) return result;
  if (result == 0 || errno == ECONNRESET || errno == EPIPE) return PeerClosed();
  if (errno == EAGAIN) return 0;
  return absl::UnavailableError(Cat("the socket failed: ", ErrnoText(errno)));
}

}  // namespace

absl::StatusOr<Fd> ListenOn(SocketAddress address, int backlog) {
  Fd fd = NewSocket(address);
  if (fd && bind(fd.get(), address.get(), address.size()) == 0 && listen(fd.get(), backlog) == 0) {
    return fd;
  }
  return ListenError(address, errno);
}

absl::StatusOr<Fd> StartConnecting(SocketAddress address, std::optional<SocketAddress> source) {
  Fd fd = NewSocket(address);
  if (fd && source.has_value() && bind(fd.get(), source->get(), source->size()) != 0) {
    return ConnectError(ConnectFailure::kNoRoute, Cat("no route from ", source->host(),
                                                      " (local_addresses): ", ErrnoText(errno)));
  }
  if (fd && (connect(fd.get(), address.get(), address.size()) == 0 || errno == EINPROGRESS)) {
    return fd;
  }
  return ConnectingError(address, errno);
}

absl::Status FinishConnecting(const Fd& socket, const SocketAddress& address) {
  int error = 0;
  if (!GetOption(socket, SOL_SOCKET, SO_ERROR, error)) error = errno;
  if (error != 0) return ConnectingError(address, error);

  // If the kernel picks the very port that was dialled, a socket connects to itself.
  const absl::StatusOr<SocketAddress> local = LocalAddress(socket);
  const absl::StatusOr<SocketAddress> peer = PeerAddress(socket);
  if (local.ok() && peer.ok() && local->ToString() == peer->ToString()) {
    return ConnectingError(address, ECONNREFUSED);
  }
  return absl::OkStatus();
}

absl::StatusOr<SocketAddress> LocalAddress(const Fd& socket) {
  return AddressBy(getsockname, socket);
}

absl::StatusOr<SocketAddress> PeerAddress(const Fd& socket) {
  return AddressBy(getpeername, socket);
}

absl::StatusOr<size_t> Send(const Fd& socket, Bytes bytes) {
  return BytesOrError(send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

absl::StatusOr<size_t> Receive(const Fd& socket, std::span<std::byte> room) {
  return BytesOrError(recv(socket.get(), room.data(), room.size(), 0));
}

absl::StatusOr<std::optional<std::byte>> PeekFirstByte(const Fd& socket) {
  std::byte first = {};
  const absl::StatusOr<size_t> size = BytesOrError(recv(socket.get(), &first, 1, MSG_PEEK));
  DARPC_RETURN_IF_ERROR(size.status());
  return *size > 0 ? std::optional(first) : std::nullopt;
}

void EnableKeepAlive(const Fd& socket) {
  SetOption(socket, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveIdleSeconds);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPCNT, kResendsToGiveUp);
  SetOption(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

// TCP_USER_TIMEOUT would also end a connection whose peer is alive but does not read. The kernel of
// such a peer answers the probes of its closed window, and each answer resets this count.
bool IsUnanswered(const Fd& socket) {
  tcp_info info = {};
  return GetOption(socket, IPPROTO_TCP, TCP_INFO, info) &&
         std::max(info.tcpi_retransmits, info.tcpi_probes) >= kResendsToGiveUp;
}

void ResetOnClose(const Fd& socket) {
  SetOption(socket, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
}

}  // namespace darpc::internal::tcp
