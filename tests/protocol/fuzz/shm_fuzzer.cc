// A peer that writes anything anywhere in the memory that it shares with a real ShmLink.

#include <sys/socket.h>

#include <array>
#include <utility>

#include "src/base/manager_thread.h"
#include "src/transport/shm/link.h"
#include "src/transport/shm/socket.h"
#include "tests/protocol/fuzz/fuzz_target.h"

namespace darpc::internal::harness {
namespace {

// The far end of a connection: its own mapping of the rings, and its end of a pair of sockets.
class ShmPeer {
 public:
  ShmPeer(Side link_side, const Preamble& client, const Preamble& server)
      : link_side_(link_side),
        preamble_(link_side == Side::kServer ? client : server),
        layout_(client, server),
        memfd_(shm::CreateMemfd(layout_).value()),
        memory_(shm::MapMemfd(memfd_, layout_).value()),
        writer_(Ring<shm::RingWriter>(link_side == Side::kServer)),
        reader_(Ring<shm::RingReader>(link_side != Side::kServer)) {}

  // Waits until the manager has let go of the Link's resources, so that inputs do not overlap.
  ~ShmPeer() {
    ManagerThread::Get().RunAndWait([] {});
  }

  std::unique_ptr<Link> MakeLink(const std::shared_ptr<LoopInterface>& host) {
    std::array<int, 2> ends = {};
    Check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data()) == 0,
          "the fuzzer has descriptors");
    socket_ = Fd(ends[0]);
    Fd link_socket(ends[1]);
    std::unique_ptr<Link> link;
    ManagerThread::Get().RunAndWait([&] {
      cluster_ = SocketClusterFor<shm::ShmCluster>(host).value();
      link = shm::ShmLink::Create(Negotiate(Transport::kShm, {}, {}, preamble_), link_side_,
                                  link_socket, memfd_, layout_, host)
                 .value();
    });
    return link;
  }

  Cluster& cluster() const { return *cluster_; }

  // Empties the Link's ring as far as it still makes sense, and returns how many slots it held.
  uint16_t Read() {
    uint16_t slots = 0;
    for (; reader_.HasSlot(); reader_.Consume(1)) ++slots;
    return slots;
  }

  void Send(const std::string& slot, size_t claimed_size) {
    ByteWriter(writer_.data()).Put(AsBytes(slot));
    writer_.Publish(claimed_size, /*entries=*/1);
    if (writer_.TakeDoorbellRequest()) RingDoorbell();
  }

  void Scribble(Input& input) {
    const auto offset = input.ConsumeIntegralInRange<size_t>(0, memory_.size());
    const std::string garbage = input.ConsumeRandomLengthString(memory_.size() - offset);
    ByteWriter(memory_.data() + offset).Put(AsBytes(garbage));
  }

  void InvertAll() {
    for (std::byte& byte : std::span(memory_.data(), memory_.size())) byte = ~byte;
  }

  void ArmDoorbell() const { reader_.ArmDoorbell(); }
  void RingDoorbell() const { shm::RingDoorbell(socket_); }

 private:
  template <typename Cursor>
  Cursor Ring(bool to_server) const {
    if (to_server) return Cursor(memory_.data(), layout_.to_server);
    return Cursor(memory_.data() + layout_.to_server.bytes(), layout_.to_client);
  }

  const Side link_side_;
  const Preamble preamble_;
  const shm::Layout layout_;
  const Fd memfd_;
  const Mapping memory_;
  shm::RingWriter writer_;
  shm::RingReader reader_;
  Fd socket_;
  std::shared_ptr<Cluster> cluster_;
};

void FuzzShm(Input& input) {
  Check(ManagerThread::Start().ok(), "the manager starts");
  const Side side = input.ConsumeBool() ? Side::kClient : Side::kServer;
  const Preamble client = {kMinSlotSize, input.ConsumeIntegralInRange(kMinReceiveSlots, 6)};
  const Preamble server = {kMinSlotSize, input.ConsumeIntegralInRange(kMinReceiveSlots, 6)};
  TestEnv env;
  ShmPeer peer(side, client, server);

  // A peer on another core could write between a check and a use.
  const auto during_handler = [&] {
    if (input.ConsumeBool()) peer.InvertAll();
  };
  const std::unique_ptr<FuzzTarget> target = FuzzTarget::Start(
      side, env, peer.MakeLink(env.loop().shared_from_this()), input, during_handler);
  const std::string opening = Encode({.frames = {target->Opening()}});
  peer.Send(opening, opening.size());

  while (input.remaining_bytes() > 0) {
    switch (input.ConsumeIntegralInRange(0, 15)) {
      case 0:
      case 1:
      case 2: {
        const std::string slot = AnySlot(*target, input, peer.Read(), kMinSlotSize);
        peer.Send(slot, slot.size());
        break;
      }
      case 3:
        peer.Send({}, input.ConsumeIntegral<uint32_t>());
        break;
      case 4:
      case 5:
        peer.Scribble(input);
        break;
      case 6:
        peer.ArmDoorbell();
        break;
      case 7:
        peer.RingDoorbell();
        break;
      case 8:
        peer.cluster().Arm();
        break;
      case 9:
        env.Jump(AnyPause(input));
        break;
      case 10:
      case 11:
        target->Act(input);
        break;
      default:
        env.loop().Step();
    }
  }
  target->Finish();
}

}  // namespace
}  // namespace darpc::internal::harness

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  darpc::internal::harness::FuzzShm(input);
  return 0;
}
