#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "darpc/internal/keep_loaded.h"

namespace darpc {

enum class LogLevel { kInfo, kWarning, kError };

// A LogSink takes one line, escaped by `Printable` and without a newline. Any of the library's
// threads may call it, even several at once. It should not block.
using LogSink = std::function<void(LogLevel level, std::string_view line)>;

// Sends the library's log to `sink`, and returns once no thread is inside the previous sink. An
// empty sink restores the default, which writes warnings and errors to stderr.
void SetLogSink(LogSink sink);

// Makes text from a peer safe to show: it can neither forge a line nor drive a terminal. Each byte
// of a control character, a line separator, a change of writing direction or malformed UTF-8
// becomes `\xNN`. Everything else is kept, so a second pass changes nothing.
std::string Printable(std::string_view text);

}  // namespace darpc
