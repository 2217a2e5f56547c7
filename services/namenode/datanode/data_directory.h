#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "services/namenode/datanode/durable_file.h"
#include "services/namenode/datanode/identity_file.h"
#include "services/namenode/file.h"
#include "services/namenode/protocol.h"

namespace namenode {

// The files of a disk datanode, which it has to itself while this lives. docs/datanode.md has the
// layout. Every method blocks, and any number of threads may call them for different blocks.
class DataDirectory {
 public:
  // What names a block's file.
  struct Entry {
    BlockId id;
    uint32_t bytes;
  };

  // A part of a block, and where it is to go.
  struct Range {
    uint32_t offset;
    std::span<std::byte> into;
  };

  static absl::StatusOr<DataDirectory> Open(const std::filesystem::path& path);

  // As `Open` found it.
  const DiskIdentity& identity() const { return identity_; }

  // Before any `Write`: tells of each block, and removes those that a crash left unfinished.
  absl::Status Recover(absl::FunctionRef<void(Entry)> found) const;

  // While it has no blocks.
  absl::Status SetNamespace(NamespaceId namespace_id) const;

  // Returns once the block is synced. A lack of space is RESOURCE_EXHAUSTED, and the rest INTERNAL.
  absl::Status Write(BlockId id, std::string_view bytes) const;

  // NOT_FOUND if the file is missing, and DATA_LOSS if it has another size or the disk fails.
  absl::Status Read(Entry block, std::span<const Range> ranges) const;

  // Of the file, as it is now.
  absl::StatusOr<uint64_t> SizeOf(Entry block) const;

  absl::Status Remove(Entry block) const;

 private:
  DataDirectory(std::filesystem::path path, File lock, DiskIdentity identity);

  std::filesystem::path ShardPath(uint64_t shard) const;
  std::filesystem::path PathOf(Entry block) const;

  std::filesystem::path path_;
  File lock_;
  DiskIdentity identity_;
  mutable std::vector<GroupSync> syncs_;  // One for each shard.
};

}  // namespace namenode
