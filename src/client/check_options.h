#pragma once

#include "absl/status/status.h"
#include "darpc/channel.h"

namespace darpc::internal {

absl::Status CheckOptions(const ChannelOptions& options);

}  // namespace darpc::internal
