#pragma once

#include <string>

#include "darpc/statistics.h"

namespace darpc::command {

enum class Counts {
  kTotal,
  kPerSecond,  // Divides the counts of a `Difference` by its `uptime_ns`.
};

std::string ToTables(const v1::ServerStatistics& statistics, Counts counts);

}  // namespace darpc::command
