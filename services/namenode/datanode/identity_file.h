// The file that makes a directory a datanode's. docs/datanode.md has its format. All of it blocks.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

struct DiskIdentity {
  DatanodeId datanode = DatanodeId::kNone;
  NamespaceId namespace_id = NamespaceId::kNone;
  Position position = {};  // Format 1 has none.
};

// An empty directory gets a new one.
absl::StatusOr<DiskIdentity> ReadOrMakeIdentity(const std::filesystem::path& directory);

// A crash leaves the old one or the new.
absl::Status WriteIdentity(const std::filesystem::path& directory, const DiskIdentity& identity);

}  // namespace namenode
