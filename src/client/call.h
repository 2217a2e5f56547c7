#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "darpc/balancing.h"
#include "darpc/internal/call.h"
#include "src/base/list.h"
#include "src/base/timer.h"
#include "src/client/channel_meters.h"
#include "src/loop/cancellation.h"
#include "src/protocol/client_protocol.h"
#include "src/protocol/interception.h"
#include "src/protocol/message.h"

namespace darpc::internal {

class Backend;
class Call;
class ChannelImpl;

// Calls that wait to be sent.
struct SendQueue {
  Backend* const backend = nullptr;  // It is null if the calls may go to any server.
  List<Call> calls = {};
  size_t size = 0;
};

// The fields of a Call that every call uses. With thousands of calls in flight each cache line is a
// miss, so these lie together, between the first fields of the other two bases.
struct CallEssentials {
  enum class Stage : uint8_t { kNew, kQueued, kSent, kBackingOff, kRevoking, kDone };

  // Who is told of the outcome.
  enum class Consumer : uint8_t { kHandle, kWatcher, kCallback, kNobody };

  // The caller sets these.
  ChannelImpl* channel = nullptr;  // The call counts as a reference to it.
  Message* reply = nullptr;
  Call* next = nullptr;  // Links it into a batch or the pool.

  // While this is true, the call has no option that still matters and no status, and is neither
  // timed nor retried. Whoever owns the call clears it before changing any of those.
  bool plain = true;

  bool has_key = false;  // It says whether `key_hash` is valid.

  // For the Handle's owner: a task that refers to the call may be pending.
  bool has_posted = false;

  // These belong to the Loop's holder.
  Stage stage = Stage::kNew;
  Consumer consumer = Consumer::kHandle;
  bool cancelled_early = false;   // It was cancelled in a batch or the inbox.
  absl::Status status;            // OK until it has failed.
  AttemptMeter* meter = nullptr;  // It is valid while the call is in flight.

  // Holds the request, for a retry, and later the reply.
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

  // For the Loop's holder: returns a copy to send as its hedge, or null if memory is short.
  Call* MakeHedge();

  // One of these three is called once: by the Loop's holder, or by the caller before the Loop has
  // seen the call.
  void Complete(absl::Status outcome);
  [[gnu::always_inline]] void CompletePlainCall(Bytes reply_bytes) {
    CopyShort(reply_bytes, message.Reset(reply_bytes.size()));
    meter->CountAnswer(absl::StatusCode::kOk);
    stage = Stage::kDone;
    consumer == Consumer::kHandle ? set_done(true) : ConcludeSlow();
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
  bool has_only_key = false;  // It has no other option, so it turns plain when it is sent.
  uint64_t key_hash = 0;
  std::optional<ServerId> send_to;
  ServerId* answered_by = nullptr;

  // These belong to the Loop's holder.
  bool may_have_run = false;  // An earlier attempt or a hedge may have run.
  bool is_trial = false;      // Its outcome decides whether a connection that is set aside returns.
  uint16_t retries = 0;
  uint64_t failed_on = 0;  // This is the hash of the Backend of its last attempt.
  ServerId server;         // This is the value for `answered_by`.
  CallMeter::Sample sample;
  SendQueue* queue = nullptr;  // It is valid while the call is queued.
  uint64_t queued_in_epoch = 0;
  TimePoint queued_at;  // When this attempt began, for shedding and for the CircuitBreaker.

  // A hedge is a Call of its own, which has no Handle. It and its original point to each other
  // until the hedge is done, and the original's outcome waits for that.
  Call* hedge = nullptr;
  Call* original = nullptr;

  // This ends the pause before a retry, or the wait before a hedge.
  Timer retry_timer{[this] { OnRetryTimer(); }};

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
  void OnRetryTimer();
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
