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

// The files of a disk datanode, locked against other processes; docs/compatibility.md has the
// layout. The DiskStore owns it. Every method blocks, and any number of threads may call them for
// different blocks.
class DataDirectory {
 public:
  // A part of a block, and the memory to read it into.
  struct Range {
    uint32_t offset;
    std::span<std::byte> into;
  };

  static absl::StatusOr<DataDirectory> Open(const std::filesystem::path& path);

  // Returns the identity as it was at `Open`.
  const DiskIdentity& identity() const { return identity_; }

  // Calls `found` for each block, and removes the files that a crash left unfinished. Call it
  // before any `Write`.
  absl::Status Recover(absl::FunctionRef<void(StoredBlock)> found) const;

  // Checks that the directories that hold the blocks are still there.
  absl::Status CheckLayout() const;

  // Only one thread may call it at a time.
  absl::Status SaveIdentity(NamespaceId namespace_id, Position position) const;

  // Returns once the block is synced. A lack of space is RESOURCE_EXHAUSTED, and any other failure
  // INTERNAL. The error does not name the block, so that one cause always has the same text.
  absl::Status Write(BlockId id, std::string_view bytes) const;

  // Returns NOT_FOUND if the file is missing, and DATA_LOSS if its size is wrong or the disk fails.
  absl::Status Read(StoredBlock block, std::span<const Range> ranges) const;

  // Makes the next read of the block come from the disk, where damage would be.
  void DropFromCache(StoredBlock block) const;

  // Returns the current size of the block's file.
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
