#pragma once

#include <optional>

#include "absl/status/status.h"
#include "bench/load.h"
#include "bench/report.h"

namespace darpc::bench {

// The least that a round trip through shared memory can cost: two processes pass a counter back and
// forth in two cache lines, without darpc. It is timed as `RunLoad` times a call.
absl::Status RunFloor(const Load& load, std::optional<int> own_cpu, std::optional<int> other_cpu,
                      Report& report);

}  // namespace darpc::bench
