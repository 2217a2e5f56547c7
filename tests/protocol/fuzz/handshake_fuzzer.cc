// Feeds arbitrary bytes as a preamble, and then arbitrary slots as the hello or the welcome.

#include "darpc/status.h"
#include "src/transport/common/preamble.h"
#include "tests/protocol/fuzz/fuzzed_peer.h"

namespace darpc::internal::harness {
namespace {

// Returns a valid preamble with some of its bytes replaced, and cut or padded to any size.
std::vector<std::byte> AnyPreamble(Input& input) {
  std::vector<std::byte> bytes = EncodePreamble({kMinSlotSize, kMinReceiveSlots});
  if (input.ConsumeBool()) bytes.resize(input.ConsumeIntegral<uint8_t>());
  for (std::byte& byte : bytes)
    byte ^= std::byte{input.ConsumeBool() ? input.ConsumeIntegral<uint8_t>() : uint8_t{0}};
  bytes.shrink_to_fit();  // So that AddressSanitizer sees a read past the end.
  return bytes;
}

void CheckRefusal(const absl::Status& why) {
  Check(ConnectFailureOf(why).has_value(), "a preamble fails with a cause");
  const std::vector<std::byte> refusal = EncodeRefusal(why);
  Check(refusal.size() <= kMaxPreambleSize, "a refusal fits in private data");
  Check(DecodePreamble(refusal).status().code() == why.code(), "a refusal keeps its code");
}

void FuzzHandshake(Input& input) {
  const std::vector<std::byte> bytes = AnyPreamble(input);
  const absl::StatusOr<Preamble> theirs = DecodePreamble(bytes);
  if (!theirs.ok()) return CheckRefusal(theirs.status());
  Check(IsPreamble(bytes), "a preamble is recognised as one");

  const LinkInfo info = Negotiate(Transport::kRdma, {}, {}, *theirs);
  Check(info.slot_size >= kMinSlotSize && info.slot_size <= kMaxSlotSize &&
            info.peer_receive_slots >= kMinReceiveSlots && info.peer_receive_slots <= kMaxSlots,
        "the agreed sizes are within their limits");

  TestEnv env;
  FakeTransport& transport = FakeTransport::On(
      env, {.slot_size = info.slot_size, .peer_receive_slots = info.peer_receive_slots});
  const Side side = input.ConsumeBool() ? Side::kClient : Side::kServer;
  PlayPeer(env, transport, *FuzzTarget::Start(side, env, transport.MakeLink(), input), input);
}

}  // namespace
}  // namespace darpc::internal::harness

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  darpc::internal::harness::FuzzHandshake(input);
  return 0;
}
