#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>

#include "absl/container/btree_map.h"
#include "services/namenode/datanode/block_store.h"
#include "services/namenode/datanode/byte_semaphore.h"
#include "services/namenode/datanode/data_directory.h"

namespace namenode {

// A BlockStore that keeps each block in a file. Clients send and fetch blocks as attachments. The
// server's cores move bytes between clients and buffers, and worker threads between buffers and
// files.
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
  std::vector<BlockId> Free(std::span<const BlockId> blocks, absl::Duration timeout,
                            OnDeleted deleted) override;
  absl::Status CheckStorage() override;
  size_t block_count() override;
  absl::StatusOr<darpc::Buffer> Load(BlockId id) override;
  absl::Status Install(BlockId id, const darpc::Buffer& stored) override;

 private:
  struct Block {
    enum class State : uint8_t {
      kWriting,
      kFreedWhileWriting,
      kStored,
      kFreeing,  // Its file has yet to be removed.
    };

    uint32_t bytes;
    State state;
  };

  DiskStore(DataDirectory directory, uint64_t capacity, darpc::LogSink log,
            darpc::WorkerPool writers, darpc::WorkerPool readers);

  absl::Status Recover();
  absl::Status Save(NamespaceId namespace_id, Position position) override;
  bool empty() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return blocks_.empty(); }

  // Waits for buffer quota, first the connection's and then the whole datanode's.
  darpc::Task<darpc::Buffer> AcquireBuffer(const darpc::Context& context, size_t bytes);

  // The steps of a write.
  absl::Status ReserveBlock(const BlockName& name, uint64_t bytes);
  darpc::Task<> Receive(const darpc::Context& context, StoredBlock block);
  absl::Status FinishWrite(BlockId id, absl::Status written);

  BlockName NameOf(BlockId id);
  absl::StatusOr<StoredBlock> FindStored(const BlockName& name);
  absl::StatusOr<std::vector<StoredBlock>> StoredAfter(const ListBlocksRequest& request,
                                                       BlockId after);
  absl::Status List(const ListBlocksRequest& request, ListBlocksReply& reply);
  void OnMissing(NamespaceId namespace_id, BlockId id);
  bool TryToFree(BlockId id, OnDeleted deleted);

  // Logs a disk error, at most once in ten seconds, and returns `status`.
  absl::Status LogIfError(absl::Status status);

  void Forget(BlockId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const DataDirectory directory_;
  const uint64_t capacity_;
  const darpc::LogSink log_;
  const std::shared_ptr<ByteSemaphore> buffers_;

  absl::btree_map<BlockId, Block> blocks_ ABSL_GUARDED_BY(mutex_);
  uint64_t used_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<bool> has_failed_to_write_ = false;  // Since the last check that passed.
  std::chrono::steady_clock::time_point quiet_until_ ABSL_GUARDED_BY(mutex_);

  // The pools are separate, so that no read waits behind syncs.
  darpc::WorkerPool writers_;
  darpc::WorkerPool readers_;
};

}  // namespace namenode
