#pragma once

#include "tests/protocol/fuzz/fuzz_target.h"
#include "tests/protocol/harness/fake_transport.h"

namespace darpc::internal::harness {

// Plays the peer and the network of `target` until the input runs out, and then finishes the
// target. Whatever it receives, the target must send only well-formed slots, each with a credit.
void PlayPeer(TestEnv& env, FakeTransport& transport, FuzzTarget& target, Input& input);

}  // namespace darpc::internal::harness
