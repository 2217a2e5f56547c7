// Feeds arbitrary slots to a client or a server that is past its handshake and has calls under way.

#include "tests/protocol/fuzz/fuzzed_peer.h"

namespace darpc::internal::harness {
namespace {

void FuzzFrames(Input& input) {
  const TransportConfig config = {
      .slot_size = input.PickValueInArray<size_t>({kMinSlotSize, 1024}),
      .most_receive_slots = input.ConsumeIntegralInRange(kMinReceiveSlots, 10),
      .send_slots = input.ConsumeIntegralInRange(1, 4),
      .doorbell_frees_send_slots = input.ConsumeBool()};
  TestEnv env;
  FakeTransport& transport = FakeTransport::On(env, config);
  const Side side = input.ConsumeBool() ? Side::kClient : Side::kServer;
  const std::unique_ptr<FuzzTarget> target =
      FuzzTarget::Start(side, env, transport.MakeLink(), input);
  transport.Arrive(Encode({.frames = {target->Opening()}}));
  env.Settle();
  Check(!transport.closing(), "an honest handshake succeeds");
  PlayPeer(env, transport, *target, input);
}

}  // namespace
}  // namespace darpc::internal::harness

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  darpc::internal::harness::FuzzFrames(input);
  return 0;
}
