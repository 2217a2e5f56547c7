// A call as its caller's thread sees it: starting, waiting, and taking the outcome.

#include "darpc/internal/call_handle.h"

#include <google/protobuf/message_lite.h>

#include "src/base/errors.h"
#include "src/client/batch.h"
#include "src/client/call.h"
#include "src/client/call_pool.h"
#include "src/client/channel_core.h"
#include "src/endpoint/message.h"

namespace darpc::internal {
namespace {

// Waits while too many calls are queued, if this thread may.
absl::Status AwaitRoomInQueue(const Call& call) {
  ChannelCore& channel = *call.channel;
  if (channel.HasRoomInQueue()) return absl::OkStatus();
  if (call.refuse_when_full || Loop::Current() != nullptr) {
    return absl::ResourceExhaustedError(
        Cat(channel.options().max_queued_calls, " calls are waiting already (max_queued_calls)"));
  }
  SendBatches();
  if (channel.loop().Await([&] { return channel.HasRoomInQueue(); }, call.deadline)) {
    return absl::OkStatus();
  }
  return absl::DeadlineExceededError("the deadline passed while the call waited for a place");
}

void Launch(Call& call, const Message& request) {
  ChannelCore& channel = *call.channel;
  if (!request.IsInitialized()) [[unlikely]] {
    return call.Fail(absl::InvalidArgumentError(LacksFields("the request", request)));
  }
  const size_t size = request.ByteSizeLong();
  if (size > channel.max_message_size()) [[unlikely]] {
    return call.Fail(TooLarge("the request", size, channel.max_message_size()));
  }

  OpenBatch* const batch = FindBatch(channel);
  if (batch == nullptr) {
    const Loop::Hold hold(channel.loop());
    if (std::byte* slot = hold ? channel.TrySendAtOnce(call, size) : nullptr) {
      return Serialize(request, slot);
    }
  }

  if (const absl::Status room = AwaitRoomInQueue(call); !room.ok()) return call.Fail(room);
  Serialize(request, call.message.Reset(size));
  channel.CountQueued();
  if (OpenBatch* const still_open = batch != nullptr ? FindBatch(channel) : nullptr) {
    return still_open->Add(call);
  }
  call.next = nullptr;
  channel.Submit(call);
}

bool AwaitDone(const Call& call, absl::Duration timeout) {
  const auto done = [&call] { return call.done.load(std::memory_order_acquire); };
  if (done()) return true;
  SendBatches();
  if (Loop::Current() != nullptr) return done();
  Loop& loop = call.channel->loop();
  return loop.Await(done, DeadlineIn(timeout, loop.clock()));
}

absl::Status ConsumedError() {
  return absl::FailedPreconditionError("the future is empty: it was consumed or moved from");
}

}  // namespace

CallHandle CallHandle::Start(const Channel& channel, const Method& method, const Message& request,
                             Message* reply, const CallOptions& options) {
  Call& call = TakeFromCallPool();
  call.channel = CoreOf(channel);
  call.method = &method;
  call.reply = reply;
  call.refuse_when_full = options.refuse_when_full;
  call.wait_for_ready = options.wait_for_ready;
  call.deadline = DeadlineIn(options.timeout, call.channel->loop().clock());
  if (call.deadline == TimePoint::min()) [[unlikely]] {
    call.Fail(absl::DeadlineExceededError("the timeout is not positive"));
  } else {
    Launch(call, request);
  }
  return CallHandle(call);
}

bool CallHandle::Wait(absl::Duration timeout) {
  return call_ == nullptr || AwaitDone(*call_, timeout);
}

absl::Status CallHandle::Finish(Message* reply) {
  if (call_ == nullptr) return ConsumedError();
  if (!AwaitDone(*call_, absl::InfiniteDuration())) {
    return absl::FailedPreconditionError(
        Cat(call_->method->name,
            ": Get() would block in a callback or handler, which holds up every call on its core; "
            "use Then(), or wait on a thread of your own"));
  }
  absl::Status status = std::move(call_->status);
  if (reply == nullptr) reply = call_->reply;
  if (status.ok() && reply != nullptr && !Parse(call_->message.bytes(), *reply)) [[unlikely]] {
    status = absl::InternalError(Cat(call_->method->name, ": ", Unparsable("the reply", *reply)));
  }
  Drop();
  return status;
}

void CallHandle::Cancel() {
  if (call_ == nullptr || call_->done.load(std::memory_order_acquire)) return;
  call_->cancel_requested = true;
  call_->channel->loop().Run([call = call_] { call->channel->Cancel(*call); });
}

void CallHandle::Then(Callback callback) {
  if (call_ == nullptr) return callback(CallHandle());
  Call& call = *std::exchange(call_, nullptr);
  call.callback = std::move(callback);
  if (Loop* here = Loop::Current(); here != nullptr && here->kind() == Loop::Kind::kDedicated) {
    call.callback_loop = here->shared_from_this();
  }
  call.channel->loop().Run([&call] { call.AwaitWithCallback(); });
}

void CallHandle::Drop() {
  Call& call = *std::exchange(call_, nullptr);
  const auto abandon = [&call] { call.Abandon(); };
  if (call.cancel_requested) {
    call.channel->loop().Post(abandon);  // Behind the cancel, if that is still in the inbox.
  } else if (call.done.load(std::memory_order_acquire)) {
    call.Recycle();
  } else {
    call.channel->loop().Run(abandon);
  }
}

}  // namespace darpc::internal
