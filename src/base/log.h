#pragma once

#include <string_view>

#include "darpc/log.h"
#include "src/base/errors.h"

namespace darpc::internal {

// Hands a line to the application's sink. The text may come from a peer.
void Log(LogLevel level, std::string_view text);

// For a catch block: logs that `who` threw, and returns an INTERNAL status that says so. The status
// may reach a peer, so only the log gets the exception's text.
absl::Status ExceptionStatus(std::string_view who);

// Runs the application's code where there is no caller to tell of an exception.
template <typename Code>
void RunGuarded(std::string_view what, Code&& code) {
  try {
    code();
  } catch (...) {
    ExceptionStatus(what).IgnoreError();
  }
}

}  // namespace darpc::internal
