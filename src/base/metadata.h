#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "darpc/metadata.h"

namespace darpc::internal {

// Takes the bytes that a peer sent. Returns nothing if the entries' lengths do not add up.
std::optional<Metadata> DecodeMetadata(std::vector<std::byte> encoded);

}  // namespace darpc::internal
