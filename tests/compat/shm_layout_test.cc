// The socket, the rings and their words of protocol version 1, spelt out apart from the library's.

#include <sys/mman.h>
#include <sys/un.h>

#include <atomic>
#include <cstddef>

#include "src/transport/shm/socket.h"
#include "tests/compat/transcript.h"
#include "tests/support/directories.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

// For the recording's 64 slots of 256 bytes.
constexpr size_t kFirstEntry = 128;
constexpr size_t kEntrySize = 320;
constexpr size_t kRingSize = kFirstEntry + 64 * kEntrySize;
constexpr uint32_t kFirstLap = 1 << 17;

internal::Fd ConnectToAbstractSocket(const std::string& name) {
  internal::Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0));
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  const size_t size = offsetof(sockaddr_un, sun_path) + 1 + name.copy(address.sun_path + 1, 100);
  EXPECT_EQ(connect(socket.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  return socket;
}

std::atomic_ref<uint32_t> WordAt(char* place) {
  return std::atomic_ref(*reinterpret_cast<uint32_t*>(place));
}

class ShmLayout : public NetworkTest {};
DARPC_INSTANTIATE(ShmLayout, (std::vector<Network>{{"Shm", Transport::kShm, "127.0.0.1"}}));

TEST_P(ShmLayout, ServerAnswersAClientOfVersion1) {
  const Transcript recorded = LoadTranscript(SourceDirectory() / "compat/protocol-1/calls.txt");
  Serve();
  const internal::Fd socket =
      ConnectToAbstractSocket("darpc/127.0.0.1:" + std::to_string(server_->port()));
  ASSERT_GT(send(socket.get(), recorded[0].bytes.data(), recorded[0].bytes.size(), 0), 0);
  std::optional<internal::shm::Packet> answer;
  ASSERT_TRUE(Eventually(
      [&] { return (answer = Must(internal::shm::ReceivePacket(socket))).has_value(); }));
  ASSERT_EQ(lseek(answer->attached.get(), 0, SEEK_END), 2 * kRingSize);
  char* const rings = static_cast<char*>(
      mmap(nullptr, 2 * kRingSize, PROT_READ | PROT_WRITE, MAP_SHARED, answer->attached.get(), 0));
  ASSERT_NE(rings, MAP_FAILED);

  // The hello and its welcome, then the first request and its reply. Each has to wake the server.
  for (size_t i = 0; i < 2; ++i) {
    const std::string& said = recorded[2 + 2 * i].bytes;
    char* const out = rings + kFirstEntry + i * kEntrySize;
    ASSERT_TRUE(Eventually([&] { return WordAt(rings) != 0; }));
    said.copy(out + 4, said.size());
    WordAt(out) = kFirstLap | said.size();
    if (WordAt(rings).exchange(0) != 0) send(socket.get(), "!", 1, 0);

    char* const in = out + kRingSize;
    ASSERT_TRUE(Eventually([&] { return WordAt(in) / kFirstLap == 1; }));
    EXPECT_EQ(internal::harness::Decode({in + 4, WordAt(in) % kFirstLap}).value().frames,
              internal::harness::Decode(recorded[3 + 2 * i].bytes).value().frames);
  }
  munmap(rings, 2 * kRingSize);
}

}  // namespace
}  // namespace darpc::test
