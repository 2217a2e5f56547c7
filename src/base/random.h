#pragma once

#include <cstdint>

#include "src/base/clock.h"

namespace darpc::internal {

// Returns a uniform number, with both bounds included. Each thread and forked child has its own
// sequence, but the sequence is predictable.
int64_t RandomBetween(int64_t lowest, int64_t highest);

// Shortens a pause by up to half, so that clients which fail together do not all return together.
Duration Jittered(absl::Duration pause);

// Returns a number that a peer cannot guess.
uint64_t RandomSecret();

}  // namespace darpc::internal
