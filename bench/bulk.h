// The client of the attachment benchmark.
#pragma once

#include "bench/load.h"

namespace darpc::bench {

// Keeps `load.depth` calls in flight, each with an attachment from the pool, which the server reads
// or writes as `access` says. It stops early at the first error.
absl::Status RunBulk(const Channel& channel, const Load& load, Access access, Report& report);

}  // namespace darpc::bench
