#pragma once

#include "absl/status/status.h"
#include "darpc/server.h"

namespace darpc::internal {

absl::Status CheckOptions(const ServerOptions& options);

}  // namespace darpc::internal
