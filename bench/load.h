// The client of the echo benchmark.
#pragma once

#include "bench/report.h"
#include "darpc/channel.h"

namespace darpc::bench {

struct Load {
  int size = 32;
  int depth = 1;
  double seconds = 3;

  Clock::duration duration() const {
    return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
  }
  Clock::duration warm_up() const {
    return std::min<Clock::duration>(duration() / 5, std::chrono::seconds(1));
  }
};

// Keeps `load.depth` numbered calls in flight, and checks each reply against its request. It stops
// early at the first error.
//
// The calls form up to four groups, each sent as a Batch when its last round has been answered, so
// that client and server work at the same time. Latency is taken once for each group, from its
// first call to its last reply; at depth 1 that is each call's round trip.
void RunLoad(const Channel& channel, const Load& load, Report& report);

}  // namespace darpc::bench
