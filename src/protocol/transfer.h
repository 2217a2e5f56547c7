#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "darpc/internal/transfer_initiator.h"
#include "src/base/list.h"
#include "src/loop/loop.h"
#include "src/protocol/copy_guard.h"
#include "src/protocol/grace_timer.h"

namespace darpc::internal {

class Transfers;

// An error if the order does not fit the offer.
absl::Status CheckTransfer(const Offer& offer, const TransferSpec& spec);

// Why an offer cannot be reached, as a server and as a client sees it.
inline absl::Status AttachmentGone() {
  return absl::CancelledError("the attachment's call has ended");
}
inline absl::Status GrantGone() {
  return absl::FailedPreconditionError(
      "the grant has been revoked, or is not one of this channel's present connections");
}

// One `Region::Read` or `Write`. Once started, it belongs to its Loop's holder.
class Transfer final : public Cell<void>, public ListNode {
 public:
  // How its bytes travel, best first.
  enum class Path {
    kDirect,  // The device moves them to or from the local buffer.
    kStaged,  // The same with buffers from the pool, which this side's CPU copies.
    kFramed,  // In slots.
  };

  // From any thread. On the Loop, `find` gives the Transfers of the connection that has the offer,
  // or why none does.
  static Future<> Start(const std::shared_ptr<Loop>& loop, TransferSpec spec,
                        absl::Duration timeout,
                        absl::AnyInvocable<absl::StatusOr<Transfers*>(OfferId)> find);

  Transfer(std::shared_ptr<Loop> loop, TransferSpec given, TimePoint when)
      : spec(std::move(given)), deadline(when), loop_(std::move(loop)) {}

  // Ends it. The first counts. The future completes once the device is done with the local buffer.
  void Finish(absl::Status status);

  // A chunk is over, well or badly. The last one of a transfer that has ended completes its future.
  void OnChunkOver();
  void Expire() { Finish(absl::DeadlineExceededError("the transfer's deadline passed")); }

  // Runs `copy`, which touches the local buffer, unless the transfer is over or cancelled.
  template <typename Copy>
  bool TryCopy(Copy copy) {
    return owner != nullptr && guard_.Run(spec.local, copy);
  }

  std::shared_ptr<Transfer> Share() {
    return std::static_pointer_cast<Transfer>(shared_from_this());
  }

  TransferSpec spec;
  TimePoint deadline;
  Transfers* owner = nullptr;  // While it is under way.
  Path path = Path::kDirect;
  size_t issued = 0;
  int chunks_in_flight = 0;
  bool path_refused = false;
  Timer timer{[this] { Expire(); }};

 private:
  void Cancel() override;
  void Complete();

  const std::shared_ptr<Loop> loop_;
  CopyGuard guard_;
  std::optional<absl::Status> outcome_;  // From when it has ended.
  GraceTimer grace_;
};

}  // namespace darpc::internal
