#pragma once

#include "darpc/statistics.h"

namespace darpc::internal {

class ReactorGroup;

// From any thread, while the cores go on.
v1::ServerStatistics CollectStatistics(const ReactorGroup& group);

}  // namespace darpc::internal
