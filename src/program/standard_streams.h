#pragma once

namespace darpc::program {

// Keeps the numbers of whichever of stdin, stdout and stderr are closed, so that no file or socket
// gets one of them and then receives the log. Such a stream still fails every read and write, and
// is closed in any program that this one executes. Call it before opening anything.
void ReserveClosedStreams();

}  // namespace darpc::program
