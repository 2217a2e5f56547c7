#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "src/transport/tcp/socket.h"
#include "tests/protocol/harness/frames.h"
#include "tests/support/checks.h"

namespace darpc::test {

// Encodes a slot as it travels on tcp.
inline std::string AsRecord(const std::string& slot) {
  return internal::harness::Fields(static_cast<uint32_t>(slot.size())) + slot;
}

// A connection whose bytes the test writes and reads itself.
class RawSocket {
 public:
  explicit RawSocket(internal::Fd socket) : socket_(std::move(socket)) {}

  static internal::SocketAddress Loopback(int port) {
    return *internal::SocketAddress::FromLiteral("127.0.0.1", port);
  }

  static RawSocket To(int port) {
    RawSocket raw(Must(internal::tcp::StartConnecting(Loopback(port))));
    EXPECT_TRUE(raw.Await(POLLOUT));
    return raw;
  }

  RawSocket Accept() const {
    EXPECT_TRUE(Await(POLLIN));
    return RawSocket(internal::Fd(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK)));
  }

  int port() const { return Must(internal::tcp::LocalAddress(socket_)).port(); }
  int fd() const { return socket_.get(); }
  internal::Fd Release() { return std::move(socket_); }

  // Returns false if the connection ends first.
  bool Write(std::string_view bytes) const {
    while (!bytes.empty() && Await(POLLOUT)) {
      const absl::StatusOr<size_t> sent = internal::tcp::Send(socket_, internal::AsBytes(bytes));
      if (!sent.ok()) break;
      bytes.remove_prefix(*sent);
    }
    return bytes.empty();
  }

  // Returns fewer bytes if the connection ends first. A reset fails the test.
  std::string Read(size_t count) const {
    std::string bytes;
    for (std::array<char, 4096> piece; bytes.size() < count;) {
      EXPECT_TRUE(Await(POLLIN));
      const ssize_t size =
          recv(socket_.get(), piece.data(), std::min(piece.size(), count - bytes.size()), 0);
      EXPECT_GE(size, 0) << internal::ErrnoText(errno);
      if (size <= 0) break;
      bytes.append(piece.data(), size);
    }
    return bytes;
  }
  std::string ReadToEnd() const { return Read(SIZE_MAX); }

  // Returns the next record's slot, or no bytes if the connection ends first.
  std::string ReadRecord() const {
    uint32_t size = 0;
    return internal::ByteReader(internal::AsBytes(Read(sizeof size))).Get(size) ? Read(size) : "";
  }
  internal::harness::Frames ReadSlot() const {
    return internal::harness::Decode(ReadRecord()).value().frames;
  }

  bool WriteRecord(const std::string& slot) const { return Write(AsRecord(slot)); }

  bool Await(int16_t event) const {
    pollfd watched = {socket_.get(), event, 0};
    return poll(&watched, 1, static_cast<int>(absl::ToInt64Milliseconds(kWaitLimit))) == 1;
  }

 private:
  internal::Fd socket_;
};

}  // namespace darpc::test
