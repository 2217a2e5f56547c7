// The floor of TCP: both sides spin on a socket that does not block.

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <span>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "bench/floor/kinds.h"

namespace darpc::bench {
namespace {

// The client writes a whole message before it reads, so that must fit in the sockets' buffers.
constexpr int kLargestOnSocket = 16 << 10;

absl::StatusOr<sockaddr_in> ParseIpv4(const std::string& text) {
  const size_t colon = text.rfind(':');
  sockaddr_in address = {};
  uint32_t port = 0;
  if (colon == std::string::npos || !absl::SimpleAtoi(text.substr(colon + 1), &port) ||
      port > UINT16_MAX ||
      inet_pton(AF_INET, text.substr(0, colon).c_str(), &address.sin_addr) != 1) {
    return absl::InvalidArgumentError(text + " is not of the form IPV4:PORT");
  }
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  return address;
}

void SetNoDelay(int fd) {
  const int on = 1;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

bool SendAll(int fd, std::span<const char> bytes) {
  return send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

// Returns zero once the connection has ended.
size_t SpinForSome(int fd, std::span<char> room) {
  for (;;) {
    const ssize_t got = recv(fd, room.data(), room.size(), MSG_DONTWAIT);
    if (got >= 0) return got;
    if (errno != EAGAIN) return 0;
  }
}

bool RoundTrip(int fd, std::span<char> bytes) {
  if (!SendAll(fd, bytes)) return false;
  while (!bytes.empty()) {
    const size_t got = SpinForSome(fd, bytes);
    if (got == 0) return false;
    bytes = bytes.subspan(got);
  }
  return true;
}

}  // namespace

absl::Status ServeSockets(const std::string& address) {
  absl::StatusOr<sockaddr_in> own = ParseIpv4(address);
  if (!own.ok()) return own.status();
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const absl::Cleanup closer = [listener] { close(listener); };
  auto* name = reinterpret_cast<sockaddr*>(&*own);
  socklen_t size = sizeof *own;
  if (bind(listener, name, size) != 0 || listen(listener, 1) != 0 ||
      getsockname(listener, name, &size) != 0) {
    return absl::ErrnoToStatus(errno, "cannot listen on " + address);
  }
  std::signal(SIGPIPE, SIG_IGN);  // A server outlives whoever reads its output.
  std::cout << "listening on " << address.substr(0, address.rfind(':') + 1) << ntohs(own->sin_port)
            << '\n'
            << std::flush;
  std::array<char, kLargestOnSocket> bytes = {};
  for (int fd = 0; (fd = accept(listener, nullptr, nullptr)) >= 0; close(fd)) {
    SetNoDelay(fd);
    while (const size_t got = SpinForSome(fd, bytes)) {
      if (!SendAll(fd, std::span(bytes).first(got))) break;
    }
  }
  return absl::ErrnoToStatus(errno, "cannot accept on " + address);
}

absl::Status RunSockets(const Load& load, const Cpus& cpus, const std::string& peer,
                        Report& report) {
  if (load.size > kLargestOnSocket) {
    return absl::InvalidArgumentError("sockets takes a --size up to 16KiB");
  }
  if (peer.empty()) {
    const absl::StatusOr<Child> child =
        StartPeer(cpus, [] { return ServeSockets("127.0.0.1:0").ok() ? 0 : 1; });
    if (!child.ok()) return child.status();
    const std::optional<std::string> ready = child->ReadLine();
    if (!ready) return absl::UnavailableError("the server did not start");
    return RunSockets(load, cpus, ready->substr(ready->rfind(' ') + 1), report);
  }
  const absl::StatusOr<sockaddr_in> address = ParseIpv4(peer);
  if (!address.ok()) return address.status();
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const absl::Cleanup closer = [fd] { close(fd); };
  if (connect(fd, reinterpret_cast<const sockaddr*>(&*address), sizeof *address) != 0) {
    return absl::ErrnoToStatus(errno, "cannot connect to " + peer);
  }
  SetNoDelay(fd);
  report.transport = "bare sockets";
  std::string bytes(load.size, 'x');
  if (TimeEach(load, report, [&] { return RoundTrip(fd, bytes); })) return absl::OkStatus();
  return absl::UnavailableError("the connection to " + peer + " has ended");
}

}  // namespace darpc::bench
