#pragma once

#include "darpc/statistics.h"

namespace darpc::internal {

class Team;

// From any thread, while the cores go on.
v1::ServerStatistics CollectStatistics(const Team& team);

}  // namespace darpc::internal
