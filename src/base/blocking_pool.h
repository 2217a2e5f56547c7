#pragma once

#include "absl/status/status.h"
#include "src/base/closure.h"

namespace darpc::internal {

// Runs `work`, which may block for any time, on a thread that does nothing else meanwhile. Threads
// are reused, and end after ten idle seconds. It fails only if it needs a new thread and gets none.
absl::Status RunBlocking(Closure work);

}  // namespace darpc::internal
