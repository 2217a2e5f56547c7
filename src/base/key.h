#pragma once

#include <span>

#include "absl/status/status.h"
#include "darpc/key.h"

namespace darpc::internal {

// Whether their number, names and sizes are within the limits, and each is there once.
absl::Status CheckKeys(std::span<const Key> keys);

}  // namespace darpc::internal
