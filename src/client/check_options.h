#pragma once

#include "absl/status/status.h"
#include "darpc/channel.h"
#include "src/base/address.h"

namespace darpc::internal {

absl::Status CheckOptions(const ChannelOptions& options);

// Checks that the key and the token suit the addresses.
absl::Status CheckCredentials(const ChannelOptions& options, std::span<const Address> addresses);

}  // namespace darpc::internal
