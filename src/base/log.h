#pragma once

#include <string_view>

#include "darpc/log.h"
#include "src/base/errors.h"

namespace darpc::internal {

// Hands a line to the application's sink. The text may come from a peer.
void Log(LogLevel level, std::string_view text);

// Logs that `who` threw, and returns an INTERNAL status that says so. Call it in a catch block. The
// status may reach a peer, so only the log gets the exception's text. A failed allocation gives
// RESOURCE_EXHAUSTED instead.
absl::Status ExceptionStatus(std::string_view who);

// Runs the application's code and logs any exception, where no caller could be told of it.
template <typename Code>
void RunGuarded(std::string_view what, Code&& code) {
  try {
    code();
  } catch (...) {
    ExceptionStatus(what).IgnoreError();
  }
}

}  // namespace darpc::internal
