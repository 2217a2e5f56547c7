#pragma once

#include <cstddef>
#include <filesystem>

namespace darpc::internal {

// Returns the lowest memory limit of this process's control groups, or SIZE_MAX. It looks for /proc
// and /sys in `root`.
size_t ControlGroupLimit(const std::filesystem::path& root);

}  // namespace darpc::internal
