// The Loops that a process's channels share.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "darpc/channel.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// Returns the least used Loop of this mode, kShared or kActive, with these options. There is at
// most one such Loop for each CPU that the process may use. A channel counts as a user while it
// keeps the pointer. The Loops and their threads stay for the life of the process.
absl::StatusOr<std::shared_ptr<Loop>> LeaseClientLoop(ClientMode mode, const PollOptions& options);

}  // namespace darpc::internal
