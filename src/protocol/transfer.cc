#include "src/protocol/transfer.h"

#include "darpc/promise.h"
#include "src/base/text.h"
#include "src/protocol/transfer_scheduler.h"

namespace darpc::internal {

absl::Status CheckTransfer(const Offer& offer, const TransferSpec& spec) {
  const bool read = spec.direction == Direction::kRead;
  if (!Allows(offer.access, read ? Access::kRead : Access::kWrite)) {
    return absl::PermissionDeniedError(
        Cat("the region is not open for ", read ? "reading" : "writing"));
  }
  if (spec.offset > offer.size || spec.local.size() > offer.size - spec.offset) {
    return absl::OutOfRangeError(Cat(spec.local.size(), " bytes at offset ", spec.offset,
                                     " do not fit in a region of ", offer.size));
  }
  if (read && !spec.local.writable()) {
    return absl::InvalidArgumentError("the buffer to read into is const");
  }
  return absl::OkStatus();
}

Future<> Transfer::Start(const std::shared_ptr<Loop>& loop, TransferSpec spec,
                         absl::Duration timeout,
                         absl::AnyInvocable<absl::StatusOr<TransferScheduler*>(OfferId)> find) {
  if (loop->inherited()) return ReadyFuture(InheritedError());
  auto transfer =
      std::make_shared<Transfer>(loop, std::move(spec), DeadlineIn(timeout, loop->clock()));
  transfer->BelongTo(loop);
  Future<> future(transfer->MakeHandle());
  loop->Run([transfer = std::move(transfer), find = std::move(find)]() mutable {
    if (transfer->done()) return;
    const absl::StatusOr<TransferScheduler*> transfers = find(transfer->spec.offer);
    transfers.ok() ? (*transfers)->Start(transfer) : transfer->Finish(transfers.status());
  });
  return future;
}

void Transfer::Cancel() {
  if (done()) return;
  guard_.Close();
  loop_->Run([self = Share()] { self->Finish(CancelledByOwner()); });
}

void Transfer::Finish(absl::Status status) {
  if (outcome_.has_value()) return;
  const std::shared_ptr<Transfer> self = Share();
  // After a cancel, some bytes may have been left out.
  outcome_ = guard_.closed() ? CancelledByOwner() : std::move(status);
  timer.Stop();
  Unlink();
  spec.local = {};
  if (owner == nullptr) return Complete();
  TransferScheduler& transfers = *std::exchange(owner, nullptr);
  transfers.Remove(self);
  if (path != Path::kDirect || chunks_in_flight == 0) return Complete();
  // The future may have been dropped, but a buffer's release callback still has to run.
  loop_->AddDemand(1);
  grace_.Start(transfers.endpoint());
}

void Transfer::OnChunkOver() {
  if (--chunks_in_flight > 0 || !outcome_.has_value() || done()) return;
  grace_.Stop();
  loop_->AddDemand(-1);
  Complete();
}

void Transfer::Complete() { Set(*outcome_); }

}  // namespace darpc::internal
