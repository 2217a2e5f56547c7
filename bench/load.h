// The client of the echo benchmark.
#pragma once

#include <span>

#include "bench/load_options.h"
#include "bench/report.h"
#include "darpc/channel.h"

namespace darpc::bench {

// Keeps `load.depth` numbered calls in flight on each channel, and checks each reply against its
// request. It stops early at the first error.
//
// A channel's calls form up to four groups, each sent as a Batch when its last round has been
// answered, so that client and server work at the same time. Latency is taken once for each group,
// from its first call to its last reply; at depth 1 that is each call's round trip.
//
// `warmed_up` runs just before the calls that count, with none in flight.
void RunLoad(std::span<const Channel> channels, const Load& load, Report& report,
             void (*warmed_up)() = nullptr);

}  // namespace darpc::bench
