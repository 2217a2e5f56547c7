// Turns a stub's request into a Call, on the caller's thread.

#include <google/protobuf/message_lite.h>

#include "darpc/context.h"
#include "darpc/internal/call.h"
#include "src/base/errors.h"
#include "src/base/hash.h"
#include "src/client/call.h"
#include "src/client/call_pool.h"
#include "src/client/channel_impl.h"
#include "src/client/per_core_channels.h"
#include "src/futures/open_batches.h"
#include "src/loop/driver.h"
#include "src/protocol/message.h"
#include "src/protocol/offered_memory.h"
#include "src/protocol/stream.h"

namespace darpc::internal {
namespace {

// Waits while too many calls are queued, if this thread may block.
absl::Status AwaitRoomInQueue(const Call& call) {
  ChannelImpl& channel = *call.channel;
  if (call.refuse_when_full || Loop::Current() != nullptr) {
    return absl::ResourceExhaustedError(
        Cat(channel.options().max_queued_calls, " calls are waiting already (max_queued_calls)"));
  }
  SendBatches();
  if (channel.loop().driver().Await([&] { return channel.HasRoomInQueue(); }, call.deadline)) {
    return absl::OkStatus();
  }
  return absl::DeadlineExceededError("the deadline passed while the call waited for a place");
}

// Queues a call that cannot go straight into a slot. It joins `batch`, if that is not null.
[[gnu::always_inline]] inline void Queue(Call& call, const Message* request, size_t size,
                                         OpenBatch* batch) {
  try {
    std::byte* const message = call.message.Reset(size);
    if (request != nullptr) Serialize(*request, message);
  } catch (const std::bad_alloc&) {
    return call.Fail(OutOfMemory("serialising the request"));
  }
  call.next = nullptr;
  if (batch == nullptr) return call.channel->Submit(call, /*count=*/1);
  if (batch->first == nullptr) {
    batch->first = &call;
  } else {
    static_cast<Call*>(batch->last)->next = &call;
  }
  batch->last = &call;
  ++batch->count;
}

[[gnu::noinline]] void QueueWhenRoom(Call& call, const Message* request, size_t size) {
  if (const absl::Status room = AwaitRoomInQueue(call); !room.ok()) return call.Fail(room);
  Queue(call, request, size, FindBatch(*call.channel));  // The wait may have ended the batch.
}

[[gnu::cold]] void FailUnsendable(Call& call, const Message& request, size_t size) {
  call.Fail(request.IsInitialized()
                ? TooLarge("the request", size, call.channel->max_message_size())
                : absl::InvalidArgumentError(LacksFields("the request", request)));
}

// `request` is null if the client streams.
[[gnu::always_inline]] inline void Send(Call& call, const Message* request) {
  ChannelImpl& channel = *call.channel;
  const size_t size = request != nullptr ? request->ByteSizeLong() : 0;
  if (request != nullptr && (size > channel.max_message_size() || !request->IsInitialized()))
      [[unlikely]] {
    return FailUnsendable(call, *request, size);
  }

  OpenBatch* const batch = FindBatch(channel);
  if (batch == nullptr) {
    const Loop::Hold hold(channel.loop());
    const bool can_keep = hold && size <= call.message.capacity();
    if (std::byte* slot = can_keep ? channel.TrySendAtOnce(call, size) : nullptr) {
      Serialize(*request, slot);
      return CopyShort({slot, size}, call.message.Reset(size));
    }
  }
  if (channel.loop().inherited()) [[unlikely]] {
    return call.Fail(InheritedError());
  }
  channel.HasRoomInQueue(batch != nullptr ? batch->count : 0) ? Queue(call, request, size, batch)
                                                              : QueueWhenRoom(call, request, size);
}

absl::Status Attach(Call& call, std::span<const Attachment> attachments) {
  if (attachments.size() > Attachment::kMaxPerCall) {
    return absl::ResourceExhaustedError(Cat("the call has ", attachments.size(),
                                            " attachments, and the limit is ",
                                            Attachment::kMaxPerCall));
  }
  for (const auto& [buffer, access] : attachments) {
    if (const absl::Status status = CheckOffer(buffer, access); !status.ok()) {
      return Prefixed("an attachment", status);
    }
  }
  if (call.extras == nullptr) call.extras = std::make_unique<CallExtras>();
  call.extras->attachments.assign(attachments.begin(), attachments.end());
  if (std::ranges::any_of(attachments, WrappedMemoryGuard::Covers, &Attachment::buffer)) {
    call.extras->guard = call.attachments_guard = std::make_shared<WrappedMemoryGuard>();
  }
  return absl::OkStatus();
}

// Applies the options that most calls do not set.
absl::Status ApplyRareOptions(Call& call, const Message* request, const CallOptions& options) {
  if (options.metadata != nullptr) call.metadata = *options.metadata;
  if (options.send_to != nullptr) {
    if (options.send_to->address().empty()) {
      return absl::FailedPreconditionError("send_to is empty, because no server has answered");
    }
    call.send_to = *options.send_to;
  }
  auto intercepted = PrivateAccess::Make<ClientCall>(call.method->name, request, call.finishers,
                                                     call.metadata, options.parent);
  DARPC_RETURN_IF_ERROR(RunInterceptors(call.channel->options().interceptors, intercepted));
  DARPC_RETURN_IF_ERROR(CheckSize("the metadata", call.metadata));
  if (!options.attachments.empty()) DARPC_RETURN_IF_ERROR(Attach(call, options.attachments));
  if (call.deadline == TimePoint::min()) {
    return absl::DeadlineExceededError("the timeout is not positive");
  }
  if (options.parent == nullptr) return absl::OkStatus();
  const bool cancelled = options.parent->cancelled();
  const absl::Duration time_left = options.parent->time_left();
  if (time_left == absl::ZeroDuration()) {
    return absl::DeadlineExceededError("the parent call's deadline has passed");
  }
  if (cancelled) return absl::CancelledError("the parent call was cancelled");
  call.deadline = std::min(call.deadline, DeadlineIn(time_left, call.channel->loop().clock()));
  call.parent = PrivateAccess::CancellationOf(*options.parent);
  return absl::OkStatus();
}

[[gnu::noinline]] bool FailsByRareOptions(Call& call, const Message* request,
                                          const CallOptions& options) {
  const absl::Status status = ApplyRareOptions(call, request, options);
  if (!status.ok()) call.Fail(status);
  return !status.ok();
}

[[gnu::always_inline]] inline Call& NewCall(ChannelImpl& channel, const Method& method,
                                            Message* reply) {
  Call& call = TakeFromCallPool();
  channel.AddReference();
  call.channel = &channel;
  call.method = &method;
  call.reply = reply;
  return call;
}

[[gnu::always_inline]] inline Handle Start(Call& call, const Message* request,
                                           const CallOptions& options) {
  call.plain = false;
  call.reply_metadata = options.reply_metadata;
  call.refuse_when_full = options.refuse_when_full;
  call.wait_for_ready = options.wait_for_ready;
  call.answered_by = options.answered_by;
  if (!options.routing_key.empty()) {
    call.has_key = true;
    call.key_hash = StableHash(options.routing_key);
    call.has_only_key =
        HasNoOptionButKey(options) && call.channel->has_plain_calls() && call.extras == nullptr;
  }
  const bool has_default =
      options.timeout == absl::InfiniteDuration() && call.method->streaming == Streaming::kNone;
  call.given_timeout = has_default ? call.channel->options().default_timeout : options.timeout;
  call.deadline = DeadlineIn(call.given_timeout, call.channel->loop().clock());
  const bool rare = call.deadline == TimePoint::min() || options.metadata != nullptr ||
                    options.parent != nullptr || !options.attachments.empty() ||
                    options.send_to != nullptr || !call.channel->options().interceptors.empty();
  if (!rare || !FailsByRareOptions(call, request, options)) Send(call, request);
  return Handle(call);
}

}  // namespace

[[gnu::noinline]] Handle StartCallWithOptions(const Channel& channel, const Method& method,
                                              const Message& request, Message* reply,
                                              const CallOptions& options) {
  return Start(NewCall(*LocalImplOf(channel), method, reply), &request, options);
}

Handle StartPlainCall(const Channel& channel, const Method& method, const Message& request,
                      Message* reply) {
  ChannelImpl& impl = *PrivateAccess::ImplOf(channel);
  if (!impl.has_plain_calls()) return StartCallWithOptions(channel, method, request, reply, {});
  Call& call = NewCall(impl, method, reply);
  Send(call, &request);
  return Handle(call);
}

StreamingCall StartStreamingCall(const Channel& channel, const Method& method,
                                 const Message* request, const CallOptions& options) {
  Call& call = NewCall(*LocalImplOf(channel), method, nullptr);
  auto stream =
      std::make_shared<Stream>(call.channel->loop().shared_from_this(),
                               call.channel->max_message_size(), Side::kClient, method.streaming);
  call.extras = std::make_unique<CallExtras>();
  call.extras->stream = stream;
  return {Start(call, request, options), std::move(stream)};
}

}  // namespace darpc::internal
