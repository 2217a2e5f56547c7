// The file that marks a directory as a datanode's; docs/compatibility.md has its format. These
// functions block.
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

// Creates a new identity if the directory is empty.
absl::StatusOr<DiskIdentity> ReadOrMakeIdentity(const std::filesystem::path& directory);

// A crash leaves either the old identity or the new.
absl::Status WriteIdentity(const std::filesystem::path& directory, const DiskIdentity& identity);

}  // namespace namenode
