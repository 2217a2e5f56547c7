#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace darpc::program {

// Returns the CPUs in a list such as "0,2-3", in its order. No CPU may appear twice.
absl::StatusOr<std::vector<int>> ParseCores(const std::string& list);

}  // namespace darpc::program
