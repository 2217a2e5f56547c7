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

absl::StatusOr<Grant> TransferHandle::GrantAccess(Buffer buffer, Access access,
                                                  absl::Duration term) {
  DARPC_RETURN_IF_ERROR(CheckTerm(term));
  DARPC_RETURN_IF_ERROR(CheckOffer(buffer, access));
  if (endpoint_ == nullptr) return absl::UnavailableError("the connection has ended");
  OfferedMemory& offers = endpoint_->bulk().offers;
  if (offers.room() == 0) {
    return absl::ResourceExhaustedError(
        Cat("the connection has ", kMaxOffers, " grants, the limit"));
  }
  const auto guard =
      WrappedMemoryGuard::Covers(buffer) ? std::make_shared<WrappedMemoryGuard>() : nullptr;
  return PrivateAccess::Make<Grant>(
      shared_from_this(),
      offers.Open(std::move(buffer), access, guard, DeadlineIn(term, loop_->clock())), guard);
}

Future<> TransferHandle::Revoke(OfferId offer) { return OnOffer(&OfferedMemory::Revoke, offer); }

Future<> TransferHandle::AwaitEnd(OfferId offer) {
  return OnOffer(&OfferedMemory::AwaitEnd, offer);
}

Future<> TransferHandle::OnOffer(void (OfferedMemory::*action)(OfferId, Closure), OfferId offer) {
  const auto ended = std::make_shared<Cell<void>>();
  ended->BelongTo(loop_);
  Future<> future(ended->MakeHandle());
  loop_->Run([self = shared_from_this(), action, offer, ended] {
    const auto then = [ended] { ended->Set(absl::OkStatus()); };
    self->endpoint_ != nullptr ? (self->endpoint_->bulk().offers.*action)(offer, then) : then();
  });
  return future;
}

}  // namespace darpc::internal
