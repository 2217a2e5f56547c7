#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "darpc/internal/call.h"
#include "src/base/list.h"
#include "src/base/timer.h"
#include "src/loop/cancellation.h"
#include "src/protocol/client_protocol.h"
#include "src/protocol/interception.h"
#include "src/protocol/message.h"

namespace darpc::internal {

class Call;
class ChannelImpl;

// The fields of a Call that every call uses. With thousands of calls in flight each cache line is a
// miss, so these lie together, between the first fields of the other two bases.
struct CallEssentials {
  enum class Stage : uint8_t { kNew, kQueued, kSent, kRevoking, kDone };

  // Who is told of the outcome.
  enum class Consumer : uint8_t { kHandle, kWatcher, kCallback, kNobody };

  // The caller sets these.
  ChannelImpl* channel = nullptr;  // The call counts as a reference to it.
  Message* reply = nullptr;
  Call* next = nullptr;  // Links it into a batch or the pool.

  // While this is true, the call has no option and no status, and has never been lost. Whoever owns
  // the call clears it before changing any of those.
  bool plain = true;

  // For the Handle's owner: a task that refers to the call may be pending.
  bool has_posted = false;

  // These belong to the Loop's holder.
  Stage stage = Stage::kNew;
  Consumer consumer = Consumer::kHandle;
  bool cancelled_early = false;  // It was cancelled in a batch or the inbox.
  absl::Status status;           // OK until it has failed.

  // Holds the request, unless that went straight into a slot, and later the reply.
  MessageBuffer message;
};

// One call, from its stub to its outcome.
//
// The caller fills it in and hands it to the channel's Loop. From then until it is done, it belongs
// to the Loop's holder, and the Handle's owner acts on it only through tasks on that Loop. It
// therefore needs no reference count, and a cancel, a timeout and a reply cannot race.
class alignas(kCacheLine) Call final : public CallOperation,
                                       public CallEssentials,
                                       public OutgoingCall,
                                       public ListNode {
 public:
  // These are for the Handle's owner.
  std::string_view name() const override { return method->name; }
  absl::Status Finish(Message* into) override;
  bool Wait(absl::Duration timeout) override;
  void Cancel() override;
  void Watch(std::shared_ptr<Watcher> watcher) override;
  void Drop() override;

  // For the Loop's holder: from now on, the deadline or the parent can end the call.
  void WatchLimits() {
    if (!plain) StartWatching();
  }

  // One of these three is called once: by the Loop's holder, or by the caller before the Loop has
  // seen the call.
  void Complete(absl::Status outcome);
  void CompleteWithReply(Bytes bytes) {
    CopyShort(bytes, message.Reset(bytes.size()));
    Conclude();
  }

  // Completes it with an error of the library's own, and adds the method's name.
  void Fail(const absl::Status& why);

  // The caller sets these.
  std::shared_ptr<Cancellation> parent;
  absl::Duration given_timeout = absl::InfiniteDuration();
  Metadata* reply_metadata = nullptr;
  Finishers finishers;
  std::shared_ptr<WrappedMemoryGuard> attachments_guard;  // Null unless one of them is wrapped.
  bool refuse_when_full = false;
  bool wait_for_ready = false;

  // These belong to the Loop's holder.
  bool may_have_run = false;  // It may have run on an earlier connection.
  uint16_t times_lost = 0;
  uint64_t queued_in_epoch = 0;
  TimePoint queued_at;  // It is set only if the call has a deadline.

 private:
  void AwaitCallback() override;

  // In a forked child, ends a call that only the parent can complete. Returns false in the parent.
  bool CompleteIfInherited();

  // For the Handle's owner: has the Loop's holder run `code`, after the owner's earlier tasks.
  template <typename Code>
  void OnLoop(Code code);

  // These are for the Loop's holder.
  void SetConsumer(Consumer chosen, std::shared_ptr<Watcher> watcher = nullptr);
  void StartWatching();
  void Conclude() {
    stage = Stage::kDone;
    if (consumer != Consumer::kHandle || !plain || extras != nullptr) return ConcludeSlow();
    set_done(true);  // From here the handle's owner may recycle the call.
  }
  [[gnu::noinline]] void ConcludeSlow();
  void NotifyConsumer();
  void DropExtras();
  void OnDeadline();
  void OnParentCancelled();

  // Returns it to the pool, so that a call in steady state allocates nothing.
  void Recycle();
  [[gnu::noinline]] void ResetRareFields();
  [[gnu::noinline]] absl::Status FinishSlow(Message* into, Parsed parsed);

  bool demands_ = false;  // Its consumer does not poll, so the call counts as demand on the Loop.
  std::shared_ptr<Watcher> watcher_;
  Timer deadline_timer_{[this] { OnDeadline(); }};
  Cancellation::Listener parent_listener_{[this] { OnParentCancelled(); }};
};

}  // namespace darpc::internal
