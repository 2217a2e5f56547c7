#include "tests/protocol/fuzz/port_peer.h"

#include <utility>

namespace darpc::internal::rig {

void PlayPeer(Stage& stage, Port& port, Subject& subject, Input& input) {
  int64_t credits_given = kMinReceiveSlots;
  uint16_t owed = 0;
  while (input.remaining_bytes() > 0) {
    switch (input.ConsumeIntegralInRange(0, 15)) {
      case 0:
      case 1:
      case 2:
      case 3: {
        std::string slot = AnySlot(subject, input, std::exchange(owed, 0), port.shape().slot_size);
        if (uint16_t credits = 0; ByteReader(AsBytes(slot)).Get(credits)) credits_given += credits;
        port.Arrive(std::move(slot));
        break;
      }
      case 4:
      case 5:
      case 6:
        subject.Act(input);
        break;
      case 7:
        port.CompleteSend();
        break;
      case 8:
        stage.Jump(AnyPause(input));
        break;
      case 9:
        port.Close(PeerClosed());
        break;
      default:
        stage.loop().Step();
    }
    for (; !port.outbox().empty(); port.outbox().pop_front(), ++owed) {
      Insist(Decode(port.outbox().front()).has_value(), "what is sent is well formed");
      Insist(--credits_given >= 0, "nothing is sent without a credit");
    }
  }
  subject.Finish();
}

}  // namespace darpc::internal::rig
