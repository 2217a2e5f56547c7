// Lets a command that runs until it is stopped end in good order.
#pragma once

#include "absl/time/time.h"

namespace darpc::command {

// The longest that a loop should go without asking `Interrupted`.
inline constexpr absl::Duration kInterruptionCheck = absl::Milliseconds(50);

// From now on the first SIGINT or SIGTERM only makes `Interrupted` true. A second of the same kind
// ends the process.
void CatchInterruption();
bool Interrupted();

// False if it was interrupted.
bool SleepUnlessInterrupted(absl::Duration duration);

}  // namespace darpc::command
