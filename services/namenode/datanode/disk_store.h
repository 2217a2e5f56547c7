#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>

#include "absl/container/btree_map.h"
#include "services/namenode/datanode/allowance.h"
#include "services/namenode/datanode/block_store.h"
#include "services/namenode/datanode/data_directory.h"

namespace namenode {

// Blocks in files, which clients send and fetch as attachments. The cores move the bytes between
// clients and buffers, and workers between buffers and files.
class DiskStore final : public BlockStore {
 public:
  static absl::StatusOr<std::unique_ptr<BlockStore>> Open(const std::filesystem::path& path,
                                                          uint64_t capacity, darpc::LogSink log);

  absl::Status Write(darpc::Context& context, const BlockName& name, DataNodeDone& reply) override;
  absl::Status Read(darpc::Context& context, const ReadRequest& request,
                    DataNodeDone& reply) override;
  absl::Status ListBlocks(darpc::Context& context, const ListBlocksRequest& request,
                          ListBlocksReply& reply) override;

  StorageClass storage_class() const override { return STORAGE_CLASS_DISK; }
  darpc::ServerHooks hooks() override;
  std::vector<StoredBlock> BlocksAfter(BlockId after) override;
  std::vector<BlockId> Free(std::span<const BlockId> blocks, absl::Duration patience,
                            OnDeleted deleted) override;

 private:
  struct Block {
    enum class State : uint8_t {
      kWriting,
      kWritingInVain,  // It has been freed meanwhile.
      kStored,
      kFreeing,  // Its file has yet to be removed.
    };

    uint32_t bytes;
    State state;
  };

  DiskStore(DataDirectory directory, uint64_t capacity, darpc::LogSink log,
            darpc::WorkerPool writers, darpc::WorkerPool readers);

  absl::Status Load();
  absl::Status Save(NamespaceId namespace_id, Position position) override;
  bool empty() const override { return blocks_.empty(); }

  // Waits for the connection's turn, and then for the datanode's.
  darpc::Task<darpc::Buffer> TakeBuffer(const darpc::Context& context, size_t bytes);

  // The steps of a write.
  absl::Status Admit(const BlockName& name, uint64_t bytes);
  darpc::Task<> Receive(const darpc::Context& context, StoredBlock block);
  absl::Status Settle(BlockId id, absl::Status written);

  absl::StatusOr<StoredBlock> FindStored(const BlockName& name);
  absl::StatusOr<std::vector<StoredBlock>> StoredAfter(const ListBlocksRequest& request,
                                                       BlockId after);
  absl::Status List(const ListBlocksRequest& request, ListBlocksReply& reply);
  void OnMissing(NamespaceId namespace_id, BlockId id);
  bool TryToFree(BlockId id, OnDeleted deleted);

  // Logs a failure of the disk, unless it has just done so. Returns `status`.
  absl::Status Noted(absl::Status status);

  // With `mutex_` held.
  void Forget(BlockId id);

  const DataDirectory directory_;
  const uint64_t capacity_;
  const darpc::LogSink log_;
  const std::shared_ptr<Allowance> buffers_;

  absl::btree_map<BlockId, Block> blocks_;
  uint64_t used_ = 0;
  std::chrono::steady_clock::time_point quiet_until_;

  // Apart, so that no read waits behind syncs.
  darpc::WorkerPool writers_;
  darpc::WorkerPool readers_;
};

}  // namespace namenode
