#include "services/namenode/client/datanode_channel.h"

#include <utility>

namespace namenode::internal {

DatanodeChannel::GrantRef::GrantRef(std::shared_ptr<DatanodeChannel> peer, BlockId block)
    : peer_(std::move(peer)), block_(block) {
  const MutexLock lock(peer_->mutex_);
  ++peer_->grant_refs_[block_];
}

// The release may race with a new reader's request, and end its grant. That reader then asks again.
DatanodeChannel::GrantRef::~GrantRef() {
  {
    const MutexLock lock(peer_->mutex_);
    if (--peer_->grant_refs_[block_] > 0) return;
    peer_->grant_refs_.erase(block_);
  }
  ReleaseRequest request;
  request.add_block_ids(Raw(block_));
  peer_->stub_.Release(request, {.timeout = peer_->timeout_}).Detach();
}

}  // namespace namenode::internal
