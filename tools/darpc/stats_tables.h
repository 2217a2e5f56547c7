#pragma once

#include <string>

#include "darpc/statistics.h"

namespace darpc::command {

enum class Counts {
  kTotal,
  kPerSecond,  // Over `uptime_ns`, for a `Difference`.
};

std::string ToTables(const v1::ServerStatistics& statistics, Counts counts);

}  // namespace darpc::command
