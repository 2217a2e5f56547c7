#pragma once

#include <span>

#include "absl/status/status.h"
#include "darpc/key.h"

namespace darpc::internal {

// Checks that the keys' number, names and sizes are within the limits, and that none is repeated.
absl::Status CheckKeys(std::span<const Key> keys);

}  // namespace darpc::internal
