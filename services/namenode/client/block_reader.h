#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "services/namenode/client/block_cache.h"
#include "services/namenode/client/client_impl.h"
#include "services/namenode/client/open_file.h"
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
              size_t cached_blocks, std::unique_ptr<OpenFile> open_file = nullptr);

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

  // Reads all of the first block from this datanode alone, and returns the datanode's own error.
  darpc::Task<> Verify(std::shared_ptr<const Datanode> datanode);

  // Drops a block's cached grant and table.
  void Forget(int index) { cache_.Forget(index); }

 private:
  using Datanodes = absl::InlinedVector<std::shared_ptr<const Datanode>, 3>;

  darpc::Task<darpc::Buffer> TryRead(BlockRange range, BlockSource source);
  ReadAttempt Start(BlockRange range, BlockSource source) const;
  darpc::Future<> Fetch(const Block& block, const BlockSource& source, uint32_t start,
                        const darpc::Buffer& data, const darpc::Buffer& table) const;
  darpc::Future<FindBlockReply> Find(const Block& block, const Datanode& tried) const;
  BlockName NameOf(const Block& block, const Datanode& datanode) const;
  BlockSource NewSource(const Block& block, std::shared_ptr<const Datanode> datanode);
  void NoteFailure(const Block& block, const BlockSource& source, const absl::Status& why) const;

  // Returns the datanodes of a block's copies, best first. For a block without a copy it returns a
  // datanode whose id is zero.
  Datanodes DatanodesOf(int index);
  Datanodes InOrderOfTrying(int index);
  void UpdateCopies(int index, const FindBlockReply& found);

  const std::shared_ptr<ClientImpl> client_;
  const std::string path_;
  const LocateReply file_;
  const std::unique_ptr<OpenFile> open_file_;
  BlockCache cache_;

  Mutex mutex_;
  absl::flat_hash_map<DatanodeId, std::shared_ptr<const Datanode>> datanodes_
      ABSL_GUARDED_BY(mutex_);

  // Where the NameNode has said that blocks are now, by their index.
  absl::flat_hash_map<int, std::vector<DatanodeId>> moved_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode::internal
