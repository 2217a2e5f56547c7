#pragma once

#include "darpc/statistics.h"

namespace darpc::command {

// Subtracts the counters and `uptime_ns` of `earlier` from those of `later`. Gauges, such as queue
// depths and pinned bytes, keep their later values. If the server has restarted in between, it
// returns `later` unchanged.
v1::ServerStatistics Difference(v1::ServerStatistics later, const v1::ServerStatistics& earlier);

}  // namespace darpc::command
