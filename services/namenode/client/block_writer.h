#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <utility>

#include "services/namenode/client/client_impl.h"
#include "services/namenode/client/held_lease.h"
#include "services/namenode/common/mutex.h"

namespace namenode::internal {

// Writes the blocks of one lease to datanodes. A FileWriter and its futures share its ownership,
// and any thread may call it.
class BlockWriter : public std::enable_shared_from_this<BlockWriter> {
 public:
  BlockWriter(std::shared_ptr<ClientImpl> client, std::shared_ptr<HeldLease> lease)
      : client_(std::move(client)), lease_(std::move(lease)) {}

  // Stores the lease's block `index`, on all the datanodes that the NameNode chooses at once. If
  // one fails, it asks for others. It returns the checksum to commit for it.
  darpc::Task<uint64_t> Store(uint32_t index, darpc::Buffer data);

 private:
  using DatanodeIds = std::set<DatanodeId>;

  darpc::Future<AllocateBlockReply> Allocate(uint32_t index, uint32_t length,
                                             const DatanodeIds& avoid) const;
  darpc::Task<> Send(Datanode datanode, BlockId block, darpc::Buffer data, darpc::Buffer table);

  DatanodeIds ExcludedDatanodes();
  void Exclude(DatanodeId datanode);
  void ClearExcluded();

  const std::shared_ptr<ClientImpl> client_;
  const std::shared_ptr<HeldLease> lease_;

  // The datanodes on which a write has failed. Later blocks avoid them while others have room.
  Mutex mutex_;
  DatanodeIds excluded_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode::internal
