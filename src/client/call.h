#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "darpc/internal/call.h"
#include "src/base/list.h"
#include "src/base/timer.h"
#include "src/loop/cancellation.h"
#include "src/protocol/client_endpoint.h"
#include "src/protocol/interception.h"

namespace darpc::internal {

class ChannelImpl;

// One call, from its stub to its outcome.
//
// The caller fills it in and hands it to the channel's Loop. From then until it is done it is
// the Loop's, and the handle's owner acts on it only through tasks on that Loop. So there is no
// reference count, and a cancel, a timeout and a reply cannot race.
class Call final : public Operation, public OutgoingCall, public ListNode {
 public:
  enum class Stage : uint8_t { kNew, kQueued, kSent, kRevoking, kDone };

  Call() : Operation(Kind::kCall) {}

  // For the handle's owner.
  std::string_view name() const override { return method->name; }
  bool Wait(absl::Duration timeout) override;
  void Cancel() override;
  void Watch(std::shared_ptr<Watcher> watcher) override;
  void Drop() override;

  // On the Loop: from now on its deadline and its parent can end it.
  void WatchLimits() {
    if (deadline != kNever || parent != nullptr) StartWatching();
  }

  // Once: on the Loop, or by the caller before the Loop has seen the call.
  void Complete(absl::Status outcome);
  void CompleteWithReply(Bytes bytes) {
    ByteWriter(message.Reset(bytes.size())).Put(bytes);
    Conclude();
  }

  // With an error of the library's own, to which it adds the method's name.
  void Fail(const absl::Status& why);

  // As `Drop`, for one that is done.
  void Dispose() { has_posted_ ? Drop() : Recycle(); }

  // Set by the caller.
  std::shared_ptr<ChannelImpl> channel;
  std::shared_ptr<Cancellation> parent;
  Message* reply = nullptr;
  Metadata* reply_metadata = nullptr;
  Finishers finishers;
  std::shared_ptr<CopyGuard> attachments_guard;  // Null unless one of them is wrapped.
  bool refuse_when_full = false;
  bool wait_for_ready = false;
  Call* next = nullptr;  // In a batch, or in the pool.

  // The Loop's.
  Stage stage = Stage::kNew;
  bool cancelled_early = false;  // While it was still in a batch or the inbox.
  bool may_have_run = false;     // On an earlier connection.
  uint16_t times_lost = 0;
  uint64_t queued_in_epoch = 0;

  // The request unless it went straight into a slot, and then the reply.
  MessageBuffer message;
  absl::Status status;  // OK until it has failed.

 private:
  enum class Heir : uint8_t { kHandle, kWatcher, kCallback, kNobody };

  void AwaitCallback() override;

  // For the handle's owner: has the Loop's holder run `code`, after what the owner sent before.
  template <typename Code>
  void OnLoop(Code code);

  // On the Loop.
  void SetHeir(Heir heir, std::shared_ptr<Watcher> watcher = nullptr);
  void StartWatching();
  void Conclude() {
    stage = Stage::kDone;
    if (heir_ != Heir::kHandle || deadline != kNever || parent != nullptr || extras != nullptr) {
      return ConcludeSlow();
    }
    set_done(true);  // From here the handle's owner may recycle the call.
  }
  [[gnu::noinline]] void ConcludeSlow();
  void CompleteForHeir();
  void DropExtras();
  void OnDeadline();
  void OnParentCancelled();

  // Back to the pool, so that a call in steady state allocates nothing.
  void Recycle();
  [[gnu::noinline]] void DropBelongings();

  bool has_posted_ = false;  // The owner's: a task that points here may still be on its way.

  Heir heir_ = Heir::kHandle;
  bool awaited_ = false;  // By an heir who does not poll.
  std::shared_ptr<Watcher> watcher_;
  Timer deadline_timer_{[this] { OnDeadline(); }};
  Cancellation::Follower follower_{[this] { OnParentCancelled(); }};
};

}  // namespace darpc::internal
