#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "darpc/namenode/datanode.darpc.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/common/protocol.h"

namespace namenode::internal {

// A client's channel to one datanode address. The ClientImpl shares its ownership with the reads
// and writes that use it, and any thread may call it.
class DatanodeChannel {
 public:
  // A counted reference to the read grant on a block. A connection has one grant for all of its
  // readers, so the last reference releases it.
  class GrantRef {
   public:
    GrantRef(std::shared_ptr<DatanodeChannel> peer, BlockId block);
    GrantRef(const GrantRef&) = delete;
    GrantRef& operator=(const GrantRef&) = delete;
    ~GrantRef();

   private:
    const std::shared_ptr<DatanodeChannel> peer_;
    const BlockId block_;
  };

  DatanodeChannel(const darpc::Channel& channel, absl::Duration timeout)
      : channel_(channel), stub_(channel), timeout_(timeout) {}

  const darpc::Channel& channel() const { return channel_; }
  const DataNodeRpc::Stub& stub() const { return stub_; }

  // For a while after a datanode has failed to answer, readers try other copies first.
  void NoteFailure() { avoided_until_ = std::chrono::steady_clock::now() + kAvoidancePeriod; }
  bool is_avoided() const { return std::chrono::steady_clock::now() < avoided_until_.load(); }

 private:
  static constexpr std::chrono::seconds kAvoidancePeriod{15};

  const darpc::Channel channel_;
  const DataNodeRpc::Stub stub_;
  const absl::Duration timeout_;
  std::atomic<std::chrono::steady_clock::time_point> avoided_until_ = {};

  Mutex mutex_;
  absl::flat_hash_map<BlockId, int> grant_refs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode::internal
