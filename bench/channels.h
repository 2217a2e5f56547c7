#pragma once

#include <string>
#include <vector>

#include "darpc/channel.h"

namespace darpc::bench {

// Opens `count` connections, and checks each with one empty echo.
absl::StatusOr<std::vector<Channel>> OpenChannels(const std::string& address,
                                                  const ChannelOptions& options, int count);

// Returns an error unless every channel is still connected.
absl::Status CheckStillOpen(const std::vector<Channel>& channels);

}  // namespace darpc::bench
