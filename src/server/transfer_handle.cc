#include "src/server/transfer_handle.h"

#include "src/protocol/bulk_state.h"

namespace darpc::internal {

Future<> TransferHandle::Start(std::span<TransferSpec> specs, absl::Duration timeout) {
  return Transfer::Start(
      loop_, specs, timeout,
      [self = shared_from_this()](OfferId) -> absl::StatusOr<TransferScheduler*> {
        if (self->endpoint_ == nullptr) return AttachmentGone();
        return &self->endpoint_->bulk().transfers;
      });
}

absl::StatusOr<Grant> TransferHandle::GrantAccess(Buffer buffer, Access access) {
  DARPC_RETURN_IF_ERROR(CheckOffer(buffer, access));
  if (endpoint_ == nullptr) return absl::UnavailableError("the connection has ended");
  OfferedMemory& offers = endpoint_->bulk().offers;
  if (offers.room() == 0) {
    return absl::ResourceExhaustedError(
        Cat("the connection has ", kMaxOffers, " grants, the limit"));
  }
  const auto guard =
      WrappedMemoryGuard::Covers(buffer) ? std::make_shared<WrappedMemoryGuard>() : nullptr;
  return PrivateAccess::Make<Grant>(shared_from_this(),
                                    offers.Open(std::move(buffer), access, guard), guard);
}

Future<> TransferHandle::Revoke(OfferId offer) {
  const auto revoked = std::make_shared<Cell<void>>();
  revoked->BelongTo(loop_);
  Future<> future(revoked->MakeHandle());
  loop_->Run([self = shared_from_this(), offer, revoked] {
    const auto then = [revoked] { revoked->Set(absl::OkStatus()); };
    self->endpoint_ != nullptr ? self->endpoint_->bulk().offers.Revoke(offer, then) : then();
  });
  return future;
}

}  // namespace darpc::internal
