// A peer that writes any bytes to a real TcpLink, cut anywhere, and reads when it likes.

#include <sys/socket.h>

#include <array>
#include <utility>

#include "src/base/manager_thread.h"
#include "src/transport/common/preamble.h"
#include "src/transport/tcp/link.h"
#include "src/transport/tcp/socket.h"
#include "tests/protocol/fuzz/fuzz_target.h"

namespace darpc::internal::harness {
namespace {

std::string RecordOf(const std::string& slot) {
  return Fields(static_cast<tcp::RecordWord>(slot.size())) + slot;
}

void FuzzTcp(Input& input) {
  const Side side = input.ConsumeBool() ? Side::kClient : Side::kServer;
  const Preamble preamble = {kMinSlotSize, input.ConsumeIntegralInRange(kMinReceiveSlots, 64)};
  // A Unix stream delivers at once, and the smallest buffer fills after a few writes.
  std::array<int, 2> ends = {};
  Check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0,
        "the fuzzer has descriptors");
  const int smallest = 1;
  setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &smallest, sizeof smallest);
  const Fd peer(ends[0]);

  TestEnv env;
  const auto cluster = SocketClusterFor<tcp::TcpCluster>(env.loop().shared_from_this()).value();
  const std::unique_ptr<FuzzTarget> target =
      FuzzTarget::Start(side, env,
                        std::make_unique<tcp::TcpLink>(Negotiate(Transport::kTcp, {}, {}, preamble),
                                                       preamble.receive_slots,
                                                       tcp::StreamSocket{Fd(ends[1])}, cluster),
                        input);
  std::string unsent = RecordOf(Encode({.frames = {target->Opening()}}));

  while (input.remaining_bytes() > 0) {
    switch (input.ConsumeIntegralInRange(0, 15)) {
      case 0:
      case 1:
      case 2:
        unsent += RecordOf(AnySlot(*target, input, input.ConsumeBool() ? 1 : 0, kMinSlotSize));
        break;
      case 3:
        unsent += input.ConsumeBool() ? Fields(tcp::kProbe) : input.ConsumeRandomLengthString();
        break;
      case 4:
      case 5:
      case 6: {
        const Bytes piece = AsBytes(unsent).first(input.ConsumeIntegralInRange({}, unsent.size()));
        unsent.erase(0, tcp::Send(peer, piece).value_or(0));
        break;
      }
      case 7: {
        std::array<std::byte, 4096> bin;
        tcp::Receive(peer, bin).IgnoreError();
        break;
      }
      case 8:
        shutdown(peer.get(), input.PickValueInArray({SHUT_RD, SHUT_WR}));
        break;
      case 9:
        env.Jump(AnyPause(input));
        break;
      case 10:
      case 11:
        target->Act(input);
        break;
      default:
        cluster->Arm();  // Otherwise the system's clock would decide whether it polls.
        env.loop().Step();
    }
  }
  // Bytes that lay unread until later would count as signs of life from a peer that is silent.
  do {
    cluster->Arm();
  } while (env.loop().Step());
  target->Finish();
}

}  // namespace
}  // namespace darpc::internal::harness

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using darpc::internal::ManagerThread;
  darpc::internal::harness::Check(ManagerThread::Start().ok(), "the manager starts");
  FuzzedDataProvider input(data, size);
  darpc::internal::harness::FuzzTcp(input);
  ManagerThread::Get().RunAndWait(
      [] {});  // So that the sockets of many inputs do not pile up there.
  return 0;
}
