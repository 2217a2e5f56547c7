#pragma once

#include <memory>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/proto/datanode.darpc.h"

namespace namenode::internal {

// A client's channel to one datanode address. For any thread.
class Peer {
 public:
  // A share in the read grant on a block. A connection has one grant for all of its readers, so
  // the last share to go releases it.
  class Claim {
   public:
    Claim(std::shared_ptr<Peer> peer, BlockId block);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

   private:
    const std::shared_ptr<Peer> peer_;
    const BlockId block_;
  };

  Peer(const darpc::Channel& channel, absl::Duration timeout)
      : channel_(channel), stub_(channel), timeout_(timeout) {}

  const darpc::Channel& channel() const { return channel_; }
  const DataNodeRpc::Stub& stub() const { return stub_; }

 private:
  const darpc::Channel channel_;
  const DataNodeRpc::Stub stub_;
  const absl::Duration timeout_;

  std::mutex mutex_;
  absl::flat_hash_map<BlockId, int> claims_;
};

}  // namespace namenode::internal
