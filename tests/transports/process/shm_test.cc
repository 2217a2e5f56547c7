// Tests what is particular to shm: how its servers are found, and clients that misbehave in set-up.

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <fstream>
#include <sstream>

#include "src/transport/shm/memfd.h"
#include "src/transport/shm/socket.h"
#include "tests/support/network_test.h"
#include "tests/transports/process/peer.h"

namespace darpc::test {
namespace {

using internal::Fd;
using internal::shm::MapMemfd;

class Shm : public NetworkTest {
 protected:
  // Connects to the server's socket, and sends nothing.
  Fd Knock() const {
    return Must(internal::shm::ConnectTo(
        *internal::SocketAddress::FromLiteral(GetParam().host, server_->port())));
  }

  // Returns the server's answer to `preamble`, which must be a refusal.
  absl::Status RefusalOf(internal::Bytes preamble) const {
    const Fd socket = Knock();
    EXPECT_TRUE(IsOk(internal::shm::SendPacket(socket, preamble)));
    EXPECT_TRUE(Await(socket, POLLIN));
    return internal::DecodePreamble(Must(internal::shm::ReceivePacket(socket))->bytes).status();
  }

  static bool Await(const Fd& socket, int16_t event) {
    pollfd watched = {socket.get(), event, 0};
    return poll(&watched, 1, static_cast<int>(absl::ToInt64Milliseconds(kWaitLimit))) == 1;
  }

  static std::string Contents(const std::string& file) {
    std::ostringstream contents;
    contents << std::ifstream(file).rdbuf();
    return contents.str();
  }
};
DARPC_INSTANTIATE(Shm, std::vector{Networks().front()});

TEST_P(Shm, KilledServerLeavesNoNameAndNoFile) {
  PeerProcess server("serve", GetParam().AddressOf(0));
  const std::string address = server.ReadLine();
  channel_ = Must(Channel::Connect(address, channel_options_));
  const std::string name = "@darpc/" + address.substr(address.rfind('/') + 1);
  ASSERT_NE(Contents("/proc/net/unix").find(name), std::string::npos);
  // All that it shares is memory without a name.
  std::istringstream maps(Contents("/proc/" + std::to_string(server.pid()) + "/maps"));
  int shared = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-s ") == std::string::npos) continue;
    EXPECT_TRUE(line.ends_with("/memfd:darpc (deleted)")) << line;
    ++shared;
  }
  EXPECT_EQ(shared, 1);

  server.Kill();
  EXPECT_EQ(Contents("/proc/net/unix").find(name), std::string::npos);
  EXPECT_TRUE(Eventually(
      [] { return Contents("/proc/self/maps").find("memfd:darpc") == std::string::npos; }));
}

TEST_P(Shm, ServerIsNotFoundFromAnotherNetworkNamespace) {
  Serve();
  const std::string outcome = PeerProcess("isolated", server_->address()).ReadLine();
  if (outcome == "not permitted") GTEST_SKIP() << "this user cannot make a network namespace";
  EXPECT_NE(outcome.find("nobody is listening"), std::string::npos) << outcome;
}

TEST_P(Shm, ClientsThatStallMidHandshakeDelayNobody) {
  server_options_.backlog = 4;
  Serve();
  std::vector<Fd> stalled;
  for (int i = 0; i < 12; ++i) {
    stalled.push_back(Knock());
    if (i % 2 == 0) {  // Gets as far as the shared memory, but never greets.
      ASSERT_TRUE(
          IsOk(internal::shm::SendPacket(stalled.back(), internal::EncodePreamble({256, 3}))));
    }
    EXPECT_TRUE(Echoes(Must(Connect())));
  }
}

TEST_P(Shm, ClientsThatStallMidHandshakeAreDropped) {
  server_options_.handshake_timeout = absl::Milliseconds(200);
  Serve();
  const Fd silent = Knock();
  const Fd never_greets = Knock();
  internal::shm::SendPacket(never_greets, internal::EncodePreamble({256, 3})).IgnoreError();
  EXPECT_TRUE(Await(silent, POLLRDHUP));
  EXPECT_TRUE(Await(never_greets, POLLRDHUP));
}

TEST_P(Shm, OtherVersionsAndOtherProtocolsAreToldSo) {
  Serve();
  std::vector<std::byte> from_the_future = internal::EncodePreamble({256, 3});
  from_the_future[4] = from_the_future[5] = std::byte{9};
  const absl::Status status = RefusalOf(from_the_future);
  EXPECT_TRUE(Is(status, Code::kFailedPrecondition, "versions 9 to 9"));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kVersionMismatch);
  EXPECT_TRUE(Is(RefusalOf(internal::AsBytes("GET / HTTP/1.1\r\n\r\n")), Code::kFailedPrecondition,
                 "does not speak darpc"));
  EXPECT_TRUE(Echoes(Must(Connect())));
}

TEST_P(Shm, MemoryThatCouldShrinkOrIsTooSmallIsRefused) {
  const internal::shm::Layout layout({256, 3}, {256, 3});
  const Fd unsealed(memfd_create("unsealed", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(unsealed.get(), static_cast<off_t>(layout.bytes())), 0);
  EXPECT_TRUE(Is(MapMemfd(unsealed, layout), Code::kUnavailable, "sealed"));

  const Fd sealed = Must(CreateMemfd(layout));
  EXPECT_TRUE(IsOk(MapMemfd(sealed, layout)));
  EXPECT_NE(ftruncate(sealed.get(), 0), 0);
  EXPECT_TRUE(Is(MapMemfd(sealed, {{256, 4}, {256, 3}}), Code::kUnavailable, "sealed"));
}

}  // namespace
}  // namespace darpc::test
