#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "services/namenode/client/block_cache.h"
#include "services/namenode/client/client_impl.h"
#include "services/namenode/common/mutex.h"

namespace namenode::internal {

// A range of bytes within one block of a file.
struct BlockRange {
  int index = 0;       // The block's index in the file.
  uint32_t start = 0;  // The offset within the block.
  uint32_t length = 0;
};

// One attempt to read a range.
struct ReadAttempt {
  BlockRange range;
  BlockSource source;
  darpc::Buffer chunks = {};  // Only whole chunks can be verified, so these cover the range.
  darpc::Buffer table = {};   // Empty if the source already has the checksum table.
  darpc::Future<> arrival = {};
};

// Fetches and verifies ranges of one file. A FileReader and its futures share its ownership, and
// any thread may call it.
class BlockReader : public std::enable_shared_from_this<BlockReader> {
 public:
  // `file` comes from LocateAll.
  BlockReader(std::shared_ptr<ClientImpl> client, std::string path, LocateReply file,
              size_t cached_blocks);

  const std::string& path() const { return path_; }
  const LocateReply& file() const { return file_; }

  // Returns the range from `offset`, which must be within the file, to the end of its block or for
  // `most` bytes.
  BlockRange RangeAt(uint64_t offset, uint64_t most) const;

  bool IsInMemory(int index);

  // An empty range fetches only the block's grant and checksum table. Errors name the file.
  darpc::Task<darpc::Buffer> Read(BlockRange range);

  // These split `Read` into steps, so that a read in flight needs no coroutine and no thread to
  // resume it. `Begin` returns nothing unless the block's grant and table are cached. `Check` takes
  // the status of `arrival`, and `Retry` takes the error from `Check`.
  std::optional<ReadAttempt> Begin(BlockRange range);
  absl::StatusOr<darpc::Buffer> Check(ReadAttempt& attempt, const absl::Status& arrived);
  darpc::Task<darpc::Buffer> Retry(BlockRange range, BlockSource failed, absl::Status why);

  // Drops a block's cached grant and table.
  void Forget(int index) { cache_.Forget(index); }

 private:
  darpc::Task<darpc::Buffer> TryRead(BlockRange range, BlockSource source);
  ReadAttempt Start(BlockRange range, BlockSource source) const;
  darpc::Future<> Fetch(const Block& block, const BlockSource& source, uint32_t start,
                        const darpc::Buffer& data, const darpc::Buffer& table) const;
  darpc::Future<FindBlockReply> Find(const Block& block) const;
  BlockName NameOf(const Block& block) const;

  BlockSource NewSource(const Block& block);
  std::shared_ptr<const Datanode> DatanodeOf(const Block& block);
  void UpdateDatanode(const Block& block, const Datanode& moved);

  const std::shared_ptr<ClientImpl> client_;
  const std::string path_;
  const LocateReply file_;
  BlockCache cache_;

  Mutex mutex_;
  absl::flat_hash_map<DatanodeId, std::shared_ptr<const Datanode>> datanodes_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode::internal
