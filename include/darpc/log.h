#pragma once

#include <functional>
#include <string_view>

namespace darpc {

enum class LogLevel { kInfo, kWarning, kError };

// Takes one line, without its newline and free of control characters. Called from any of the
// library's threads, possibly from several at once; it should not block.
using LogSink = std::function<void(LogLevel level, std::string_view line)>;

// Sends the library's log to `sink`, and returns once no thread is inside the previous one. An
// empty sink restores the default, which writes warnings and errors to stderr.
void SetLogSink(LogSink sink);

}  // namespace darpc
