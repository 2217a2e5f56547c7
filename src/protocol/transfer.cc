#include "src/protocol/transfer.h"

#include "absl/container/inlined_vector.h"
#include "darpc/promise.h"
#include "darpc/when.h"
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

Future<> Transfer::Start(const std::shared_ptr<Loop>& loop, std::span<TransferSpec> specs,
                         absl::Duration timeout,
                         absl::AnyInvocable<absl::StatusOr<TransferScheduler*>(OfferId)> find) {
  if (loop->inherited()) return ReadyFuture(InheritedError());
  const TimePoint deadline = DeadlineIn(timeout, loop->clock());
  absl::InlinedVector<std::shared_ptr<Transfer>, 1> all;
  std::vector<Future<>> futures;
  futures.reserve(specs.size());
  for (TransferSpec& spec : specs) {
    Transfer& transfer =
        *all.emplace_back(std::make_shared<Transfer>(loop, std::move(spec), deadline));
    transfer.BelongTo(loop);
    futures.emplace_back(transfer.MakeHandle());
  }
  loop->Run([all = std::move(all), find = std::move(find)]() mutable {
    for (const std::shared_ptr<Transfer>& transfer : all) {
      if (transfer->done()) continue;
      const absl::StatusOr<TransferScheduler*> transfers = find(transfer->spec.offer);
      transfers.ok() ? (*transfers)->Start(transfer) : transfer->Finish(transfers.status());
    }
  });
  return futures.size() == 1 ? std::move(futures.front()) : WhenAll(std::move(futures));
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
  const size_t size = std::exchange(spec.local, {}).size();
  if (owner == nullptr) return Complete();
  TransferScheduler& transfers = *std::exchange(owner, nullptr);
  transfers.Remove(self, outcome_->ok() ? size : 0);
  const bool device_has_buffer = path == Path::kDirect || path == Path::kPushed;
  if (!device_has_buffer || chunks_in_flight == 0) return Complete();
  // The future may have been dropped, but a buffer's release callback still has to run.
  loop_->AddDemand(1);
  grace_.Start(transfers.endpoint(), [this, &transfers] { transfers.RevokePushes(*this); });
}

void Transfer::OnChunkOver() {
  if (--chunks_in_flight > 0 || !outcome_.has_value() || done()) return;
  grace_.Stop();
  loop_->AddDemand(-1);
  Complete();
}

void Transfer::Complete() { Set(*outcome_); }

}  // namespace darpc::internal
