#pragma once

#include <memory>

#include "darpc/region.h"
#include "src/protocol/endpoint.h"
#include "src/protocol/offered_memory.h"

namespace darpc::internal {

// The handle through which Regions and Grants reach a server's connection. They share it with the
// Session, and may call it from any thread, even after the connection has ended.
class TransferHandle final : public TransferInitiator,
                             public GrantRevoker,
                             public std::enable_shared_from_this<TransferHandle> {
 public:
  explicit TransferHandle(Endpoint& endpoint)
      : loop_(endpoint.loop().shared_from_this()),
        endpoint_(endpoint.ended() ? nullptr : &endpoint) {}

  Future<> Start(std::span<TransferSpec> specs, absl::Duration timeout) override;
  Future<> Revoke(OfferId offer) override;
  Future<> AwaitEnd(OfferId offer) override;

  // Only the Loop's holder may call these two.
  absl::StatusOr<Grant> GrantAccess(Buffer buffer, Access access, absl::Duration term);
  void Close() { endpoint_ = nullptr; }

 private:
  // Has the Loop call `action`, and returns a future that completes when the offer has ended.
  Future<> OnOffer(void (OfferedMemory::*action)(OfferId, Closure), OfferId offer);

  const std::shared_ptr<Loop> loop_;
  Endpoint* endpoint_;
};

}  // namespace darpc::internal
