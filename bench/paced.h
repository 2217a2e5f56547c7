// The client that calls at a fixed rate.
#pragma once

#include "bench/load.h"

namespace darpc::bench {

struct Pace {
  int calls_per_s = 10'000;
  int attachment_size = 0;  // Zero for none.
};

// Starts echoes on a schedule, with at most `load.depth` in flight. Latency runs from the planned
// start, so a stall counts against every call that it delays. If the rate cannot be reached, it
// falls behind, and stops after twice the planned time.
//
// Meanwhile the same thread keeps two attachments in flight on the same channel, if they have a
// size. It stops early at the first error.
absl::Status RunPaced(const Channel& channel, const Load& load, const Pace& pace, Report& report);

}  // namespace darpc::bench
