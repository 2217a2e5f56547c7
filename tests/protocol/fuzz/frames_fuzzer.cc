// Any slots into a client or a server that is past its handshake, with calls under way.

#include "tests/protocol/fuzz/port_peer.h"

namespace darpc::internal::rig {
namespace {

void FuzzFrames(Input& input) {
  const PortShape shape = {.slot_size = input.PickValueInArray<size_t>({kMinSlotSize, 1024}),
                           .most_receive_slots = input.ConsumeIntegralInRange(kMinReceiveSlots, 10),
                           .send_slots = input.ConsumeIntegralInRange(1, 4),
                           .doorbell_frees_send_slots = input.ConsumeBool()};
  Stage stage;
  Port& port = Port::On(stage, shape);
  const Side side = input.ConsumeBool() ? Side::kClient : Side::kServer;
  const std::unique_ptr<Subject> subject = Subject::Start(side, stage, port.MakeLink(), input);
  port.Arrive(Encode({.frames = {subject->Opening()}}));
  stage.Settle();
  Insist(!port.closing(), "an honest handshake succeeds");
  PlayPeer(stage, port, *subject, input);
}

}  // namespace
}  // namespace darpc::internal::rig

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  darpc::internal::rig::FuzzFrames(input);
  return 0;
}
