#pragma once

#include <memory>

#include "darpc/region.h"
#include "src/protocol/endpoint.h"

namespace darpc::internal {

// How a connection's Regions and Grants reach it, from any thread and even when it is gone.
class TransferHandle final : public TransferInitiator,
                             public GrantRevoker,
                             public std::enable_shared_from_this<TransferHandle> {
 public:
  explicit TransferHandle(Endpoint& endpoint)
      : loop_(endpoint.loop().shared_from_this()),
        endpoint_(endpoint.ended() ? nullptr : &endpoint) {}

  Future<> Start(TransferSpec spec, absl::Duration timeout) override;
  Future<> Revoke(OfferId offer) override;

  // For the Loop's holder.
  absl::StatusOr<Grant> GrantAccess(Buffer buffer, Access access);
  void Close() { endpoint_ = nullptr; }

 private:
  const std::shared_ptr<Loop> loop_;
  Endpoint* endpoint_;
};

}  // namespace darpc::internal
