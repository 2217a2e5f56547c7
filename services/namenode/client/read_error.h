#pragma once

#include "absl/status/statusor.h"
#include "services/namenode/proto/namenode.pb.h"

namespace namenode::internal {

// Returns the error for a file's reader after `datanode` failed with `why` and the NameNode
// answered `found` about the block. It is DATA_LOSS only on evidence that the bytes will not come
// back.
absl::Status ClassifyReadError(const Block& block, const Datanode& datanode,
                               const absl::Status& why,
                               const absl::StatusOr<FindBlockReply>& found);

}  // namespace namenode::internal
