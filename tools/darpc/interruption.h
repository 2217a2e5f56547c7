// Lets a command that runs until it is stopped end cleanly.
#pragma once

#include "absl/time/time.h"

namespace darpc::command {

// The longest that a loop should go without asking `Interrupted`.
inline constexpr absl::Duration kInterruptionCheck = absl::Milliseconds(50);

// After this call, the first SIGINT or SIGTERM only makes `Interrupted` true. A second signal of
// the same kind ends the process.
void CatchInterruption();
bool Interrupted();

// Returns false if the sleep was interrupted.
bool SleepUnlessInterrupted(absl::Duration duration);

}  // namespace darpc::command
