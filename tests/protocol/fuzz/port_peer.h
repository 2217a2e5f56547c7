#pragma once

#include "tests/protocol/fuzz/subject.h"
#include "tests/protocol/rig/port.h"

namespace darpc::internal::rig {

// Plays the peer and the network of a Subject on `port` until the input runs out, then finishes it.
// Whatever it is sent, the Subject must send only well-formed slots, each with a credit.
void PlayPeer(Stage& stage, Port& port, Subject& subject, Input& input);

}  // namespace darpc::internal::rig
