#pragma once

#include <optional>
#include <vector>

#include "darpc/namenode/namenode.pb.h"
#include "src/program/metrics.h"

namespace namenode {

// Returns the NameNode's own Prometheus metrics. A standby has no usage.
std::vector<darpc::program::Gauge> GaugesOf(const std::optional<Usage>& usage);

}  // namespace namenode
