#pragma once

#include <vector>

#include "bench/load_options.h"

namespace darpc::bench {

// Starts a server on `cpus`. Each of its cores then calls itself over shm, so that two cores have
// nothing in common but the library's own state.
absl::Status RunLoops(const std::vector<int>& cpus, const Load& load, Report& report);

}  // namespace darpc::bench
