#pragma once

#include <span>

#include "src/transport/common/driver.h"

namespace darpc::internal {

// Every transport, fastest first.
std::span<const Driver> Drivers();

}  // namespace darpc::internal
