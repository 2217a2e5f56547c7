#pragma once

#include <chrono>
#include <string>

#include "absl/status/status.h"
#include "services/namenode/client.h"

namespace namenode {

// Looks up `path` one call at a time for `duration`, then pipelined for as long again, and prints
// the transport, the latency and the rate to stdout. Changes nothing on the NameNode. Fails at the
// first call that fails or names another node.
absl::Status BenchStat(const Client& client, const std::string& path,
                       std::chrono::duration<double> duration);

}  // namespace namenode
