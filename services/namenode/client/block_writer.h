#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "services/namenode/client/client_core.h"
#include "services/namenode/client/held_lease.h"

namespace namenode::internal {

// Puts the blocks of one lease on datanodes. For any thread; its futures keep it alive.
class BlockWriter : public std::enable_shared_from_this<BlockWriter> {
 public:
  BlockWriter(std::shared_ptr<ClientCore> client, std::shared_ptr<HeldLease> lease)
      : client_(std::move(client)), lease_(std::move(lease)) {}

  // Stores the lease's block `index`, trying one datanode after another, and gives the checksum to
  // commit for it.
  darpc::Task<uint64_t> Store(uint32_t index, darpc::Buffer data);

 private:
  using DatanodeIds = std::set<DatanodeId>;

  darpc::Future<AllocateBlockReply> Allocate(uint32_t index, uint32_t length,
                                             const DatanodeIds& avoid) const;
  darpc::Task<> Send(AllocateBlockReply place, darpc::Buffer data, darpc::Buffer table);

  DatanodeIds Suspects();
  void Suspect(DatanodeId datanode);
  void ClearSuspects();

  const std::shared_ptr<ClientCore> client_;
  const std::shared_ptr<HeldLease> lease_;

  // Datanodes that have failed a block. Later blocks avoid them for as long as others have room.
  std::mutex mutex_;
  DatanodeIds suspects_;
};

}  // namespace namenode::internal
