#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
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

  // Lets go of a block's grant and table.
  void Forget(int index) { cache_.Forget(index); }

 private:
  darpc::Task<darpc::Buffer> TryRead(Piece piece, Source source);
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
