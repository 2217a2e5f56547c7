#pragma once

#include "darpc/statistics.h"

namespace darpc::command {

// `later` with each count, and `uptime_ns`, less what it was in `earlier`. Levels, such as queue
// depths and pinned bytes, stay. If the server has restarted in between, all of `later` stays.
v1::ServerStatistics Difference(v1::ServerStatistics later, const v1::ServerStatistics& earlier);

}  // namespace darpc::command
