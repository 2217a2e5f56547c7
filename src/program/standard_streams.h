#pragma once

namespace darpc::program {

// Reserves the descriptor of each closed standard stream, so that no file or socket gets that
// number and then receives the log. Such a stream still fails every read and write, and is closed
// in any program that this one executes. Call it before opening anything.
void ReserveClosedStreams();

}  // namespace darpc::program
