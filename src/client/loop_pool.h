// The Loops that a process's channels share.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "darpc/options.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// The least used of the Loops of this kind, shared or active, and with these options, of which
// there is at most one for each CPU that the process may use. The channel counts as a user while it
// keeps the pointer. The Loops themselves, and their threads, stay for the life of the process.
absl::StatusOr<std::shared_ptr<Loop>> LeaseClientLoop(Loop::Kind kind, const PollOptions& options);

}  // namespace darpc::internal
