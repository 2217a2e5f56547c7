#include "services/namenode/client/peer.h"

#include <utility>

namespace namenode::internal {

Peer::Claim::Claim(std::shared_ptr<Peer> peer, BlockId block)
    : peer_(std::move(peer)), block_(block) {
  const std::lock_guard lock(peer_->mutex_);
  ++peer_->claims_[block_];
}

// The release may cross a new reader's request, and end its grant. That reader then asks again.
Peer::Claim::~Claim() {
  {
    const std::lock_guard lock(peer_->mutex_);
    if (--peer_->claims_[block_] > 0) return;
    peer_->claims_.erase(block_);
  }
  ReleaseRequest request;
  request.add_block_ids(Raw(block_));
  peer_->stub_.Release(request, {.timeout = peer_->timeout_}).Detach();
}

}  // namespace namenode::internal
