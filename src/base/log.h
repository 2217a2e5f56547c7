#pragma once

#include <string_view>

#include "darpc/log.h"
#include "src/base/errors.h"

namespace darpc::internal {

// Hands a line to the application's sink. The text may come from a peer.
void Log(LogLevel level, std::string_view text);

// Runs the application's code where there is no caller to tell of an exception.
template <typename Code>
void RunGuarded(std::string_view what, Code&& code) {
  try {
    code();
  } catch (...) {
    Log(LogLevel::kError, Cat(what, " threw an exception: ", CurrentExceptionText()));
  }
}

}  // namespace darpc::internal
