#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "darpc/internal/transfer_initiator.h"
#include "src/base/list.h"
#include "src/loop/loop.h"
#include "src/protocol/revoke_timer.h"
#include "src/protocol/wrapped_memory_guard.h"

namespace darpc::internal {

class TransferScheduler;

// Returns an error if `spec` exceeds the offer's bounds or rights.
absl::Status CheckTransfer(const Offer& offer, const TransferSpec& spec);

// These are the errors for an offer that has ended, on a server and on a client.
inline absl::Status AttachmentGone() {
  return absl::CancelledError("the attachment's call has ended");
}
inline absl::Status GrantGone() {
  return absl::FailedPreconditionError(
      "the grant has been revoked, or is not one of this channel's present connections");
}

// One `Region::Read` or `Write`, shared by its future and its connection. Once it has started, only
// the Loop's holder may call it, except to cancel it.
class Transfer final : public Cell<void>, public ListNode {
 public:
  // The ways in which the bytes can travel, fastest first.
  enum class Path {
    kDirect,  // The device moves them to or from the local buffer.
    kStaged,  // The device uses buffers from the pool, and this side's CPU copies them.
    kPushed,  // The peer's memory has no key, so its device writes to a key of the local buffer.
    kFramed,  // Frames carry them in slots.
  };

  // Any thread may call this. `find` runs on the Loop, and returns the scheduler of the connection
  // that has the offer, or an error.
  static Future<> Start(const std::shared_ptr<Loop>& loop, std::span<TransferSpec> specs,
                        absl::Duration timeout,
                        absl::AnyInvocable<absl::StatusOr<TransferScheduler*>(OfferId)> find);

  Transfer(std::shared_ptr<Loop> loop, TransferSpec given, TimePoint when)
      : spec(std::move(given)), deadline(when), loop_(std::move(loop)) {}

  // Sets the outcome, once. The future completes when the device is done with the local buffer.
  void Finish(absl::Status status);

  // Records a chunk's end. If the transfer has ended, its last chunk completes the future.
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
  TransferScheduler* owner = nullptr;  // It is null unless the transfer is under way.
  Path path = Path::kDirect;
  size_t issued = 0;
  int chunks_in_flight = 0;
  bool path_refused = false;
  Timer timer{[this] { Expire(); }};

 private:
  void Cancel() override;
  void Complete();

  const std::shared_ptr<Loop> loop_;
  WrappedMemoryGuard guard_;
  std::optional<absl::Status> outcome_;  // It is set when the transfer ends.
  RevokeTimer grace_;
};

}  // namespace darpc::internal
