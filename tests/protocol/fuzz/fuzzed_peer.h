#pragma once

#include "tests/protocol/fuzz/fuzz_target.h"
#include "tests/protocol/harness/fake_transport.h"

namespace darpc::internal::harness {

// Plays the peer and the network of a Subject on `port` until the input runs out, then finishes it.
// Whatever it is sent, the Subject must send only well-formed slots, each with a credit.
void PlayPeer(TestEnv& env, FakeTransport& transport, FuzzTarget& target, Input& input);

}  // namespace darpc::internal::harness
