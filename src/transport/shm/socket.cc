#include "src/transport/shm/socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "src/base/errors.h"
#include "src/transport/common/preamble.h"

namespace darpc::internal::shm {
namespace {

class Name {
 public:
  explicit Name(const SocketAddress& address) {
    const std::string text = Cat("darpc/", address.ToString());
    // The leading NUL makes it abstract.
    size_ = offsetof(sockaddr_un, sun_path) + 1 +
            text.copy(&name_.sun_path[1], sizeof name_.sun_path - 1);
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name_); }
  socklen_t size() const { return size_; }

 private:
  sockaddr_un name_ = {.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size_;
};

// A msghdr for one buffer and one descriptor.
class Message {
 public:
  explicit Message(Bytes bytes) : range_{const_cast<std::byte*>(bytes.data()), bytes.size()} {
    header_.msg_iov = &range_;
    header_.msg_iovlen = 1;
    header_.msg_control = control_.data();
    header_.msg_controllen = control_.size();
  }

  msghdr* operator->() { return &header_; }
  msghdr* get() { return &header_; }

 private:
  iovec range_;
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control_ = {};
  msghdr header_ = {};
};

Fd NewSocket() {
  return Fd::Open([] { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
}

// Takes ownership of every descriptor that came, and keeps the last.
Fd TakeAttached(Message& message) {
  Fd attached;
  const cmsghdr* control = CMSG_FIRSTHDR(message.get());
  if (control == nullptr || control->cmsg_type != SCM_RIGHTS) return attached;
  for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= control->cmsg_len; at += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(control) + at, sizeof fd);
    attached = Fd(fd);
  }
  return attached;
}

}  // namespace

absl::StatusOr<Fd> ListenOn(const SocketAddress& address, int backlog) {
  Fd fd = NewSocket();
  const Name name(address);
  if (fd && bind(fd.get(), name.get(), name.size()) == 0 && listen(fd.get(), backlog) == 0) {
    return fd;
  }
  if (errno == EADDRINUSE) return absl::AlreadyExistsError("the port is in use");
  return SystemError("cannot listen on a Unix socket", errno);
}

absl::StatusOr<Fd> ConnectTo(const SocketAddress& address) {
  Fd fd = NewSocket();
  const Name name(address);
  if (fd && connect(fd.get(), name.get(), name.size()) == 0) return fd;
  if (errno == ECONNREFUSED) return absl::NotFoundError("nobody is listening");
  if (errno == EAGAIN) return absl::AbortedError("the server's backlog is full");
  return SystemError("cannot connect a Unix socket", errno);
}

std::vector<SocketAddress> WildcardsFor(const SocketAddress& address) {
  std::vector<SocketAddress> wildcards;
  for (const char* host : {"0.0.0.0", "::"}) {
    const SocketAddress wildcard = *SocketAddress::FromLiteral(host, address.port());
    if (wildcard.is_ipv6() || !address.is_ipv6()) wildcards.push_back(wildcard);
  }
  return wildcards;
}

absl::Status SendPacket(const Fd& socket, Bytes bytes, const Fd& attached) {
  Message message(bytes);
  if (attached) {
    cmsghdr* control = CMSG_FIRSTHDR(message.get());
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof(int));
    const int fd = attached.get();
    std::memcpy(CMSG_DATA(control), &fd, sizeof fd);
  } else {
    message->msg_controllen = 0;
  }
  // If the peer has left, the next read reports it.
  if (sendmsg(socket.get(), message.get(), MSG_NOSIGNAL) < 0 && errno != EPIPE) {
    return SystemError("cannot send the preamble", errno);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Packet>> ReceivePacket(const Fd& socket) {
  Packet packet = {std::vector<std::byte>(kMaxPreambleSize), {}};
  Message message(packet.bytes);
  ReserveStandardStreams();
  const ssize_t size = recvmsg(socket.get(), message.get(), MSG_CMSG_CLOEXEC);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  if (size < 0) return SystemError("the peer hung up during set-up", errno);
  packet.attached = TakeAttached(message);
  if (size == 0) return absl::UnavailableError("the peer hung up during set-up");
  if ((message->msg_flags & MSG_CTRUNC) != 0) {
    return SystemError("cannot receive the shared memory", EMFILE);
  }
  packet.bytes.resize(size);
  return packet;
}

std::optional<pid_t> PeerPid(const Fd& socket) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.pid;
}

void RingDoorbell(const Fd& socket) {
  // Errors are ignored: a full socket is readable already, and a hang-up is noticed elsewhere.
  const std::byte ring{};
  send(socket.get(), &ring, 1, MSG_NOSIGNAL);
}

bool ClearDoorbell(const Fd& socket) {
  std::byte ring{};
  const ssize_t size = recv(socket.get(), &ring, 1, 0);
  return size > 0 || (size < 0 && errno == EAGAIN);
}

}  // namespace darpc::internal::shm
