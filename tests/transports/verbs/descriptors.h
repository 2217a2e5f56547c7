// Counting the process's open descriptors, to find leaks.
#pragma once

#include <cstddef>

#include "darpc/options.h"

namespace darpc::test {

size_t OpenDescriptors();

// Channels share Loops that are made on demand and last as long as the process. This makes all that
// channels with these options can ever have, so that their descriptors are not taken for a leak.
void OpenClientLoops(const PollOptions& poll);

}  // namespace darpc::test
