#pragma once

#include <cstdint>

namespace darpc::internal {

// Returns a uniform number, with both bounds included. Each thread and forked child has its own
// sequence, but the sequence is predictable.
int64_t RandomBetween(int64_t lowest, int64_t highest);

// Returns a number that a peer cannot guess.
uint64_t RandomSecret();

}  // namespace darpc::internal
