// How a channel routes its calls, and holds them until a connection has room.

#include <algorithm>

#include "src/base/errors.h"
#include "src/client/channel_impl.h"
#include "src/protocol/message.h"

namespace darpc::internal {
namespace {

absl::Status CancelledError() { return absl::CancelledError("the call was cancelled"); }

absl::Status AsCallStatus(const absl::Status& failure) {
  return absl::IsUnauthenticated(failure) ? failure : AsUnavailable(failure);
}

}  // namespace

// Taking calls in.

std::byte* ChannelImpl::TrySendWithOptions(Call& call, size_t size) {
  if (size >= direct_size_limit_ || call.extras != nullptr || call.cancelled_early) return nullptr;
  Backend& backend = *balancer_.usable().front();
  const bool routed = call.send_to.has_value() || (call.has_key && balancer_.usable().size() > 1);
  if (routed || (call.deadline != kNever && backend.throttle().active())) return nullptr;
  std::byte* const slot = direct_->TrySend(call, size);
  if (slot == nullptr) return nullptr;
  if (call.deadline != kNever && HasOtherConnections(backend))
    call.queued_at = loop_->clock().Now();
  OnSent(call, *backend.usable().front());
  call.WatchLimits();
  return slot;
}

void ChannelImpl::Submit(CallOperation& first, int count) {
  CountQueued(count);
  loop_->Run([this, &first, count] { Forward(static_cast<Call&>(first), count); });
}

// Sends each call of the chain at once if nothing is in its way, and otherwise admits it to the
// queue.
void ChannelImpl::Forward(Call& first, int count) {
  int sent = count;
  for (Call* next = &first; next != nullptr;) {
    Call& call = *std::exchange(next, next->next);
    const Bytes request = call.message.bytes();
    if (std::byte* const slot = TrySendAtOnce(call, request.size())) [[likely]] {
      CopyShort(request, slot);
    } else {
      --sent;
      AdmitNew(call);
    }
  }
  CountUnqueued(sent);
}

// A stream does not count in the queue depth, so it does not wait behind the calls that do.
void ChannelImpl::AdmitNew(Call& call) {
  call.WatchLimits();
  Admit(call, call.method->streaming == Streaming::kNone ? Place::kBack : Place::kFront);
}

void ChannelImpl::Admit(Call& call, Place place) {
  call.stage = Call::Stage::kQueued;
  call.queued_in_epoch = epoch_;
  if (call.deadline != kNever) call.queued_at = loop_->clock().Now();
  if (call.cancelled_early) return End(call, CancelledError());
  const absl::StatusOr<Backend*> backend = Route(call);
  if (!backend.ok()) return End(call, backend.status());
  if (call.refuse_when_full && call.method->streaming == Streaming::kNone && IsFull(*backend)) {
    return End(call, absl::ResourceExhaustedError("the channel is at its full queue depth"));
  }
  if (call.deadline != kNever && IsThrottled(call, *backend)) return End(call, ShedError());
  Enqueue(call, *backend, place);
  if (&call.queue->calls.front() == &call) *backend != nullptr ? SendNext(**backend) : SendNext();
}

// Returns the one server that the call must go to, or null for any. A call fails only after every
// server that it could use was tried for it, so that it finds a server that has only just started.
absl::StatusOr<Backend*> ChannelImpl::Route(const Call& call) {
  if (closed()) return ClosedError();
  absl::StatusOr<Backend*> backend = balancer_.Route(call);
  if (!backend.ok() || (*backend != nullptr ? (*backend)->ready() : !balancer_.usable().empty()))
    return backend;
  const std::span<Backend* const> awaited =
      *backend != nullptr ? std::span(&*backend, 1) : balancer_.listed();
  const auto failed = [&](const Backend* each) { return each->FailedSince(call.queued_in_epoch); };
  if (!call.wait_for_ready && std::ranges::all_of(awaited, failed)) {
    const absl::Status why = *backend != nullptr ? (*backend)->failure() : unavailable_;
    if (!why.ok()) return AsCallStatus(why);
  }
  for (Backend* const each : awaited) each->ShortenBackoff();
  return backend;
}

bool ChannelImpl::IsFull(Backend* backend) {
  const size_t depth = options_.queue_depth;
  if (backend != nullptr)
    return backend->queue().size >= (backend->ready() ? backend->free_capacity() : depth);
  size_t places = balancer_.sharing().empty() ? depth : 0;
  for (const Backend* each : balancer_.sharing()) places += each->free_capacity();
  return queue_.size >= places;
}

// Returns the only server that can take a call with this route, or null if several can.
Backend* ChannelImpl::SoleServer(Backend* route) const {
  return route == nullptr && balancer_.sharing().size() == 1 ? balancer_.sharing().front() : route;
}

// A call that may go to several servers is not throttled, since any of them may have room.
bool ChannelImpl::IsThrottled(const Call& call, Backend* route) {
  Backend* const backend = SoleServer(route);
  return backend != nullptr && backend->throttle().ShouldShed(call.given_timeout, call.queued_at);
}

// The queues.

void ChannelImpl::Enqueue(Call& call, Backend* backend, Place place) {
  call.queue = backend != nullptr ? &backend->queue() : &queue_;
  place == Place::kBack ? call.queue->calls.PushBack(call) : call.queue->calls.PushFront(call);
  ++call.queue->size;
  ++queued_;
  UpdateDirectSizeLimit();
}

// A call that is being routed is in no queue.
void ChannelImpl::Dequeue(Call& call) {
  call.Unlink();
  CountUnqueued(1);
  if (call.queue == nullptr) return;
  --std::exchange(call.queue, nullptr)->size;
  if (--queued_ == 0) shedder_.OnQueueEmpty();
  UpdateDirectSizeLimit();
}

void ChannelImpl::RouteQueuedCalls() {
  if (queued_ == 0) return;
  List<Call> calls;
  const auto take_all = [&](SendQueue& queue) {
    while (!queue.calls.empty()) calls.PushBack(queue.calls.PopFront());
    queue.size = 0;
  };
  for (const auto& backend : balancer_.all()) take_all(backend->queue());
  take_all(queue_);
  calls.ForEach([](Call& call) { call.queue = nullptr; });
  queued_ = 0;
  while (!calls.empty()) {
    Call& call = calls.PopFront();
    const absl::StatusOr<Backend*> backend = Route(call);
    backend.ok() ? Enqueue(call, *backend, Place::kBack) : End(call, backend.status());
  }
  UpdateDirectSizeLimit();
  if (queued_ == 0) return shedder_.OnQueueEmpty();
  for (const auto& backend : balancer_.all()) SendQueued(*backend);
}

// Sending. `SendNext` and `TrySend` return whether a call has left its queue.

// The two queues take turns, so that neither starves the other.
void ChannelImpl::SendQueued(Backend& backend) {
  for (bool sent = queued_ > 0; sent;) {
    sent = SendNext(backend);
    sent |= SendNext();
  }
}

bool ChannelImpl::SendNext(Backend& backend) {
  return backend.queue().size > 0 && TrySend(backend.queue().calls.front(), backend);
}

bool ChannelImpl::SendNext() {
  if (queue_.size == 0) return false;
  Call& call = queue_.calls.front();
  const std::span<Backend* const> servers = balancer_.sharing();
  size_t index = balancer_.Pick(call);
  for (size_t tries = servers.size(); tries > 0; --tries) {
    if (TrySend(call, *servers[index])) return true;
    if (++index == servers.size()) index = 0;
  }
  return false;
}

bool ChannelImpl::TrySend(Call& call, Backend& backend) {
  for (Subchannel* const subchannel : backend.CandidatesFor(call)) {
    if (TrySend(call, *subchannel)) return true;
  }
  return false;
}

bool ChannelImpl::TrySend(Call& call, Subchannel& subchannel) {
  const Bytes request = call.message.bytes();
  ClientProtocol& connection = *subchannel.ready();
  if (const size_t limit = connection.endpoint().max_message_size(); request.size() > limit)
      [[unlikely]] {
    End(call, TooLarge("the request", request.size(), limit));
    return true;
  }
  if (call.extras != nullptr || !call.metadata.empty()) [[unlikely]] {
    if (const absl::Status carried = connection.CheckCall(call); !carried.ok()) {
      End(call, carried);
      return true;
    }
  }
  if (shedder_.overloaded() && connection.free_capacity() > 0 && ShouldShed(call)) [[unlikely]] {
    End(call, ShedError());
    return true;
  }
  if (!connection.TrySend(call, request)) return false;
  Dequeue(call);
  OnSent(call, subchannel);
  return true;
}

bool ChannelImpl::ShouldShed(const Call& call) {
  if (call.deadline == kNever || call.queue->size == 1) return false;
  const TimePoint now = loop_->clock().Now();
  return now < call.deadline && shedder_.ShouldShed(now - call.queued_at, call.deadline - now);
}

// Ending calls early.

void ChannelImpl::Cancel(Call& call) {
  if (call.stage == Call::Stage::kNew) {
    call.plain = false;
    call.cancelled_early = true;
  } else if (call.stage < Call::Stage::kRevoking) {
    End(call, CancelledError());
  }
}

void ChannelImpl::Expire(Call& call) {
  const bool connected = !balancer_.usable().empty();
  std::string where =
      connected ? "while the call waited for a place" : "while the call waited for a connection";
  if (!unavailable_.ok()) where += Cat(": ", unavailable_.message());
  if (call.stage == Call::Stage::kBackingOff) where = "while the call waited for a retry";
  if (call.stage == Call::Stage::kSent) where = "before the reply came";
  const bool is_first_attempt = call.retries == 0;
  const TimePoint start = call.queued_at;
  Subchannel* const sent_on = call.stage == Call::Stage::kSent ? &Subchannel::Of(call) : nullptr;
  // A frozen server returns no credits, so its calls may expire before they can be sent.
  Backend* const awaited = call.queue != nullptr ? SoleServer(call.queue->backend) : nullptr;
  End(call, absl::DeadlineExceededError(Cat("the deadline passed ", where)));
  if (is_first_attempt && sent_on != nullptr) CountFailure({&sent_on, 1}, start);
  if (is_first_attempt && awaited != nullptr) CountFailure(awaited->usable(), start);
  if (queued_ > 0 && connected) shedder_.OnDeadlineMissed();
}

void ChannelImpl::End(Call& call, const absl::Status& why) {
  if (call.stage == Call::Stage::kQueued) meters_->CountUnsent(*call.method, why.code());
  Withdraw(call, why.code());
  call.Fail(why);
}

// Takes the call from wherever it is.
void ChannelImpl::Withdraw(Call& call, absl::StatusCode code) {
  if (call.stage == Call::Stage::kQueued) return Dequeue(call);
  if (call.stage == Call::Stage::kBackingOff) return call.Unlink();
  call.connection->Withdraw(call);
  EndAttempt(call, code);
}

}  // namespace darpc::internal
