#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/client/failed_copies.h"

namespace namenode::internal {

// A NameNode from before replicas answers only about the copy that it was asked about.
inline bool IsInAFile(const FindBlockReply& found) {
  return found.in_file() || found.state() == BLOCK_STATE_HELD;
}
std::vector<Datanode> CopiesIn(const FindBlockReply& found);

// Returns the error for a file's reader after every copy that it knew has failed, and the NameNode
// has answered `found` about the block. It is DATA_LOSS only on evidence that no copy will come
// back.
absl::Status ClassifyReadError(const Block& block, std::span<const FailedCopy> failures,
                               const absl::StatusOr<FindBlockReply>& found);

}  // namespace namenode::internal
