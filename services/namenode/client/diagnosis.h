#pragma once

#include "absl/status/statusor.h"
#include "services/namenode/proto/namenode.pb.h"

namespace namenode::internal {

// What it means to a file's reader that `datanode` failed it with `why`, given what the NameNode
// then said of the block. DATA_LOSS takes evidence that the bytes will not come back.
absl::Status Diagnose(const Block& block, const Datanode& datanode, const absl::Status& why,
                      const absl::StatusOr<FindBlockReply>& found);

}  // namespace namenode::internal
