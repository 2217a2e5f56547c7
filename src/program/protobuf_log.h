// Protocol Buffers writes to stderr on the thread that parses, and any peer can make it do so with
// a string that is not UTF-8. These functions send its lines to the program's log instead.
#pragma once

namespace darpc::program {

void DivertProtobufLog();
void RestoreProtobufLog();

// Drops all later lines of Protocol Buffers. This suits a program that reports the same failures
// itself.
void SilenceProtobufLog();

}  // namespace darpc::program
