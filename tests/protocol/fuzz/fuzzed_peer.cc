#include "tests/protocol/fuzz/fuzzed_peer.h"

#include <utility>

namespace darpc::internal::harness {

void PlayPeer(TestEnv& env, FakeTransport& transport, FuzzTarget& target, Input& input) {
  int64_t credits_given = kMinReceiveSlots;
  uint16_t owed = 0;
  while (input.remaining_bytes() > 0) {
    switch (input.ConsumeIntegralInRange(0, 15)) {
      case 0:
      case 1:
      case 2:
      case 3: {
        std::string slot =
            AnySlot(target, input, std::exchange(owed, 0), transport.config().slot_size);
        if (uint16_t credits = 0; ByteReader(AsBytes(slot)).Get(credits)) credits_given += credits;
        transport.Arrive(std::move(slot));
        break;
      }
      case 4:
      case 5:
      case 6:
        target.Act(input);
        break;
      case 7:
        transport.CompleteSend();
        break;
      case 8:
        env.Jump(AnyPause(input));
        break;
      case 9:
        transport.Close(PeerClosed());
        break;
      default:
        env.loop().Step();
    }
    for (; !transport.outbox().empty(); transport.outbox().pop_front(), ++owed) {
      Check(Decode(transport.outbox().front()).has_value(), "what is sent is well formed");
      Check(--credits_given >= 0, "nothing is sent without a credit");
    }
  }
  target.Finish();
}

}  // namespace darpc::internal::harness
