#pragma once

#include <cstdint>

namespace darpc::internal {

// Uniform over both ends and all between. Differs from thread to thread, forked ones too, but is no
// secret.
int64_t RandomBetween(int64_t lowest, int64_t highest);

// A number that a peer cannot guess.
uint64_t RandomSecret();

}  // namespace darpc::internal
