#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "services/namenode/common/file.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/datanode/block_store.h"
#include "services/namenode/datanode/durable_file.h"
#include "services/namenode/datanode/identity_file.h"

namespace namenode {

// The files of a disk datanode, which it has to itself while this lives. docs/datanode.md has the
// layout. Every method blocks, and any number of threads may call them for different blocks.
class DataDirectory {
 public:
  // A part of a block, and where it is to go.
  struct Range {
    uint32_t offset;
    std::span<std::byte> into;
  };

  static absl::StatusOr<DataDirectory> Open(const std::filesystem::path& path);

  // As `Open` found it.
  const DiskIdentity& identity() const { return identity_; }

  // Before any `Write`: tells of each block, and removes those that a crash left unfinished.
  absl::Status Recover(absl::FunctionRef<void(StoredBlock)> found) const;

  // For one thread at a time.
  absl::Status SaveIdentity(NamespaceId namespace_id, Position position) const;

  // Returns once the block is synced. A lack of space is RESOURCE_EXHAUSTED, and the rest INTERNAL.
  // The error does not name the block, so one cause has one text.
  absl::Status Write(BlockId id, std::string_view bytes) const;

  // NOT_FOUND if the file is missing, and DATA_LOSS if it has another size or the disk fails.
  absl::Status Read(StoredBlock block, std::span<const Range> ranges) const;

  // Of the file, as it is now.
  absl::StatusOr<uint64_t> SizeOf(StoredBlock block) const;

  // A power cut can bring the file back, until `SyncRemovals`.
  absl::Status Remove(StoredBlock block) const;
  absl::Status SyncRemovals(std::span<const BlockId> blocks) const;

 private:
  DataDirectory(std::filesystem::path path, File lock, DiskIdentity identity);

  std::filesystem::path ShardPath(uint64_t shard) const;
  std::filesystem::path PathOf(StoredBlock block) const;

  std::filesystem::path path_;
  File lock_;
  DiskIdentity identity_;
  mutable std::vector<GroupSync> syncs_;  // One for each shard.
};

}  // namespace namenode
