// Protocol Buffers writes to stderr on the thread that parses, and any peer can make it do so with
// a string that is not UTF-8. These send its lines to the program's log instead.
#pragma once

namespace darpc::program {

void DivertProtobufLog();
void RestoreProtobufLog();

// From here on its lines are dropped, for a program that reports the same failures itself.
void SilenceProtobufLog();

}  // namespace darpc::program
