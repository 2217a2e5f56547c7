#pragma once

#include <optional>

#include "absl/status/status.h"
#include "bench/load.h"
#include "bench/report.h"

namespace darpc::bench {

// The least that shared memory can cost, without darpc. With a size of zero, two processes pass a
// counter back and forth; otherwise one copies that many bytes into a ring, and the other out of
// it. It is timed as `RunLoad` times a call.
absl::Status RunFloor(const Load& load, std::optional<int> own_cpu, std::optional<int> other_cpu,
                      Report& report);

}  // namespace darpc::bench
