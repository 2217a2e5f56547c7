#pragma once

#include <algorithm>
#include <chrono>

#include "bench/report.h"

namespace darpc::bench {

// What to send, and for how long.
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

}  // namespace darpc::bench
