#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "tools/darpc/call.h"
#include "tools/darpc/session.h"

namespace darpc::command {

struct LoadSettings {
  // The most calls in flight. The default is 1, or 1,024 with a rate.
  std::optional<int> depth;

  // Calls to start each second, whether or not earlier ones have completed.
  std::optional<double> rate;

  // No call starts after either limit. With neither, the limit is 10 seconds.
  std::optional<double> seconds;
  std::optional<int64_t> calls;

  bool json = false;
};

// `darpc load`: repeats a call, and prints a report at the end or on SIGINT. It is an error if any
// call failed. The target's timeout is that of each repeated call.
absl::Status Load(Target target, const Invocation& invocation, const LoadSettings& settings);

}  // namespace darpc::command
