#pragma once

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "darpc/server.h"

namespace darpc::program {

// Runs a server until SIGTERM or SIGINT, and then drains it; a second signal cuts the grace short.
// Prints "listening on ADDRESS" to stdout once clients can connect, and turns on informational log
// lines. Fails only if the server cannot start. Call it once, from `main`, with a live `Program`.
absl::Status Serve(std::string_view address, const std::vector<Service*>& services,
                   ServerOptions options);

}  // namespace darpc::program
