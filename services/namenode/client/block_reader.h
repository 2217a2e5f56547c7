#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "services/namenode/client/block_cache.h"
#include "services/namenode/client/client_core.h"

namespace namenode::internal {

// Bytes within one block of a file.
struct Piece {
  int index = 0;       // Of the block.
  uint32_t start = 0;  // In the block.
  uint32_t length = 0;
};

// One try at a piece. It has buffers of its own, since a device may still write to those of one
// that failed.
struct Attempt {
  Piece piece;
  Source source;
  darpc::Buffer chunks = {};  // The whole ones that cover the piece, as only those can be checked.
  darpc::Buffer table = {};   // Empty if the source has it.
  darpc::Future<> arrival = {};
};

// Fetches and checks the pieces of one file. For any thread; its futures keep it alive.
class BlockReader : public std::enable_shared_from_this<BlockReader> {
 public:
  // `file` comes from LocateAll.
  BlockReader(std::shared_ptr<ClientCore> client, std::string path, LocateReply file,
              size_t cached_blocks);

  const std::string& path() const { return path_; }
  const LocateReply& file() const { return file_; }

  // From `offset`, which is within the file, to the end of its block or for `most` bytes.
  Piece PieceAt(uint64_t offset, uint64_t most) const;

  bool IsInMemory(int index);

  // An empty piece fetches only the block's grant and table. Errors name the file.
  darpc::Task<darpc::Buffer> Read(Piece piece);

  // `Read` in steps, so that a piece on its way needs no coroutine, and no thread to resume it.
  // `Begin` gives nothing unless the block's grant and table are at hand. `Check` takes the outcome
  // of the arrival, and `Retry` the error of `Check`.
  std::optional<Attempt> Begin(Piece piece);
  absl::StatusOr<darpc::Buffer> Check(Attempt& attempt, const absl::Status& arrived);
  darpc::Task<darpc::Buffer> Retry(Piece piece, Source failed, absl::Status why);

  // Lets go of a block's grant and table.
  void Forget(int index) { cache_.Forget(index); }

 private:
  darpc::Task<darpc::Buffer> TryRead(Piece piece, Source source);
  Attempt Start(Piece piece, Source source) const;
  darpc::Future<> Fetch(const Block& block, const Source& source, uint32_t start,
                        const darpc::Buffer& data, const darpc::Buffer& table) const;
  darpc::Future<FindBlockReply> Find(const Block& block) const;
  BlockName NameOf(const Block& block) const;

  Source NewSource(const Block& block);
  std::shared_ptr<const Datanode> DatanodeOf(const Block& block);
  void Follow(const Block& block, const Datanode& moved);

  const std::shared_ptr<ClientCore> client_;
  const std::string path_;
  const LocateReply file_;
  BlockCache cache_;

  std::mutex mutex_;
  absl::flat_hash_map<DatanodeId, std::shared_ptr<const Datanode>> datanodes_;
};

}  // namespace namenode::internal
