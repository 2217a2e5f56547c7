#pragma once

#include <span>

#include "src/transport/common/transport_factory.h"

namespace darpc::internal {

// Returns every transport, fastest first.
std::span<const TransportFactory> Transports();

}  // namespace darpc::internal
