#pragma once

#include <cstddef>

namespace darpc {

// Returns the most memory that this process may use, in bytes: the least of the host's memory, the
// limits of its control groups, `ulimit -v` and `ulimit -d`. darpc's default budgets are shares of
// it.
size_t MemoryLimit();

}  // namespace darpc
