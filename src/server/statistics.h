#pragma once

#include "darpc/statistics.h"

namespace darpc::internal {

class ReactorGroup;

// Any thread may call this while the cores run.
v1::ServerStatistics CollectStatistics(const ReactorGroup& group);

}  // namespace darpc::internal
