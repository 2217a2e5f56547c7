#pragma once

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "tools/darpc/session.h"

namespace darpc::command {

struct StatsSettings {
  bool json = false;
  bool watch = false;
  absl::Duration interval = absl::Seconds(1);
};

// `darpc stats`: prints the server's statistics since its start, or else, until it is interrupted,
// those of each interval.
absl::Status Stats(const Target& target, const StatsSettings& settings);

}  // namespace darpc::command
