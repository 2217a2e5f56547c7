#include "src/client/channel_impl.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/client/per_core_channels.h"
#include "src/protocol/message.h"
#include "src/protocol/transfer.h"

namespace darpc::internal {
namespace {

absl::Status ClosedError() { return absl::CancelledError("the channel was closed"); }
absl::Status CancelledError() { return absl::CancelledError("the call was cancelled"); }

}  // namespace

// Opening and closing.

std::shared_ptr<ChannelImpl> ChannelImpl::Open(const std::vector<Address>& addresses,
                                               ChannelOptions options, std::shared_ptr<Loop> loop,
                                               const Subchannel::LinkMaker& make_link) {
  std::shared_ptr<ChannelImpl> channel =
      (new ChannelImpl(addresses, std::move(options), std::move(loop), make_link))->Share();
  channel->loop().Run([channel] {
    if (!channel->loop().gate().Enter(*channel)) return channel->Close();
    for (const auto& subchannel : channel->subchannels_) subchannel->Connect();
  });
  return channel;
}

ChannelImpl::ChannelImpl(const std::vector<Address>& addresses, ChannelOptions options,
                         std::shared_ptr<Loop> loop, const Subchannel::LinkMaker& make_link)
    : loop_(loop->shared_from_this()),
      lease_(std::move(loop)),
      options_(std::move(options)),
      max_message_size_(options_.max_message_size) {
  if (options_.mode == ClientMode::kPerCore)
    per_core_ = std::make_unique<PerCoreChannels>(addresses, options_);
  for (const Address& address : addresses) {
    subchannels_.push_back(std::make_unique<Subchannel>(*this, address, make_link));
  }
}

ChannelImpl::~ChannelImpl() = default;

bool ChannelImpl::speaks_only_grpc() const {
  return std::ranges::count(subchannels_, Protocol::kDarpc, &Subchannel::protocol) == 0;
}

// The caller must hold a reference, unless the channel is new.
std::shared_ptr<ChannelImpl> ChannelImpl::Share() {
  AddReference();
  return {this, [](ChannelImpl* channel) { channel->DropReference(); }};
}

// The last reference may be dropped anywhere, even inside one of the channel's own Endpoints.
void ChannelImpl::CloseAndDelete() {
  const std::shared_ptr<Loop> lease = std::move(lease_);
  per_core_.reset();
  lease->Submit([this] {
    Close();
    unreferenced_ = true;
    OnEndpointGone();
  });
}

void ChannelImpl::Close() {
  if (closed()) return;
  for (const auto& subchannel : subchannels_) subchannel->Close();
  usable_.clear();
  direct_ = nullptr;
  SetState(ChannelState::kClosed);
  while (!queue_.empty()) End(queue_.front(), ClosedError());
  OnEndpointGone();
}

void ChannelImpl::OnEndpointGone() {
  if (!closed() || !std::ranges::all_of(subchannels_, &Subchannel::finished)) return;
  Member::Unlink();
  // It is deleted from the ready queue, since the options hold the application's callback.
  if (unreferenced_) loop_->Schedule([channel = std::unique_ptr<ChannelImpl>(this)] {});
}

// Sending.

void ChannelImpl::Submit(CallOperation& first, int count) {
  CountQueued(count);
  loop_->Run([this, &first] {
    for (Call* call = &static_cast<Call&>(first); call != nullptr;)
      Forward(*std::exchange(call, call->next));
  });
}

// Sends the call at once if the queue is empty, and otherwise admits it to the queue.
[[gnu::always_inline]] inline void ChannelImpl::Forward(Call& call) {
  const Bytes request = call.message.bytes();
  const bool plain = call.extras == nullptr && !call.cancelled_early;
  std::byte* const slot = plain ? TrySendAtOnce(call, request.size()) : nullptr;
  if (slot == nullptr) return Admit(call);
  CopyShort(request, slot);
  CountUnqueued();
}

void ChannelImpl::Admit(Call& call) {
  // A stream does not count in the queue depth, so it does not wait behind the calls that do.
  const bool streams = call.method->streaming != Streaming::kNone;
  const bool refused = call.refuse_when_full && !streams && IsFull();
  Enqueue(call);
  streams ? queue_.PushFront(call) : queue_.PushBack(call);
  if (call.cancelled_early) return End(call, CancelledError());
  if (closed()) return End(call, ClosedError());
  if (refused) {
    return End(call, absl::ResourceExhaustedError("the channel is at its full queue depth"));
  }
  if (call.deadline != kNever && throttle_.ShouldShed(call.given_timeout, call.queued_at))
    return End(call, ShedError());
  call.WatchLimits();
  if (queue_size_ == 1 || streams) SendQueued();
}

bool ChannelImpl::IsFull() const {
  size_t places = usable_.empty() ? options_.queue_depth : 0;
  for (const ClientProtocol* connection : usable_) places += connection->free_capacity();
  return queue_size_ >= places;
}

void ChannelImpl::SendQueued() {
  while (!queue_.empty() && TrySend(queue_.front())) {
  }
}

// Returns whether the call has left the queue.
bool ChannelImpl::TrySend(Call& call) {
  const Bytes request = call.message.bytes();
  for (size_t tries = usable_.size(); tries > 0; --tries) {
    if (++next_usable_ >= usable_.size()) next_usable_ = 0;
    ClientProtocol& connection = *usable_[next_usable_];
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
    if (connection.TrySend(call, request)) {
      Dequeue(call);
      call.stage = Call::Stage::kSent;
      return true;
    }
  }
  return false;
}

bool ChannelImpl::ShouldShed(const Call& call) {
  if (call.deadline == kNever || queue_size_ == 1) return false;
  const TimePoint now = loop_->clock().Now();
  return now < call.deadline && shedder_.ShouldShed(now - call.queued_at, call.deadline - now);
}

// The caller links the call in: at the back if it is new, and at the front if it was lost.
void ChannelImpl::Enqueue(Call& call) {
  call.stage = Call::Stage::kQueued;
  call.queued_in_epoch = epoch_;
  if (call.deadline != kNever) call.queued_at = loop_->clock().Now();
  ++queue_size_;
  if (!usable_.empty()) return;
  for (const auto& subchannel : subchannels_) subchannel->ShortenBackoff();
}

void ChannelImpl::Dequeue(Call& call) {
  call.Unlink();
  if (--queue_size_ == 0) shedder_.OnQueueEmpty();
  CountUnqueued();
}

Future<> ChannelImpl::Start(std::span<TransferSpec> specs, absl::Duration timeout) {
  return Transfer::Start(loop_, specs, timeout,
                         [channel = Share()](OfferId offer) -> absl::StatusOr<TransferScheduler*> {
                           if (channel->closed()) return ClosedError();
                           for (const auto& subchannel : channel->subchannels_) {
                             if (TransferScheduler* found = subchannel->FindTransfers(offer))
                               return found;
                           }
                           return GrantGone();
                         });
}

// Ending calls early.

void ChannelImpl::Cancel(Call& call) {
  if (call.stage == Call::Stage::kNew) {
    call.cancelled_early = true;
  } else if (call.stage == Call::Stage::kQueued || call.stage == Call::Stage::kSent) {
    End(call, CancelledError());
  }
}

void ChannelImpl::Expire(Call& call) {
  std::string where = "before the reply came";
  if (call.stage == Call::Stage::kQueued) {
    where = usable_.empty() ? "while the call waited for a connection"
                            : "while the call waited for a place";
    if (state() == ChannelState::kUnavailable) where += Cat(": ", Failures().message());
  }
  End(call, absl::DeadlineExceededError(Cat("the deadline passed ", where)));
  if (!queue_.empty() && !usable_.empty()) shedder_.OnDeadlineMissed();
}

void ChannelImpl::End(Call& call, const absl::Status& why) {
  if (call.stage == Call::Stage::kQueued) {
    Dequeue(call);
  } else {
    call.connection->Withdraw(call);
  }
  call.Fail(why);
}

// Only a core's own refusals count. A handler may pass on another server's or a worker pool's, and
// with several addresses the other servers may have room.
void ChannelImpl::OnAnswered(const Call& call, const absl::Status& status) {
  if (subchannels_.size() > 1) return;
  const TimePoint now = loop_->recent_time();
  const bool shed = IsShedError(status) && !MayHaveRun(status);
  shed ? throttle_.OnShedByServer(call.given_timeout, now) : throttle_.OnServed(now);
}

void ChannelImpl::OnLost(Call& call, const absl::Status& why) {
  call.plain = false;
  if (closed()) return call.Fail(ClosedError());
  // A stream does not keep the messages that it has sent.
  const bool may_repeat = (!MayHaveRun(why) || call.method->repeatable == Repeatable::kYes) &&
                          call.method->streaming == Streaming::kNone;
  // Without the limit, a request that crashes servers would be resent for ever.
  if (subchannels_.size() == 1 || !may_repeat || ++call.times_lost >= 2 * subchannels_.size()) {
    return call.Fail(why);
  }
  call.may_have_run |= MayHaveRun(why);
  CountQueued(1);
  Enqueue(call);
  queue_.PushFront(call);
  SendQueued();
}

// The state of the subchannels.

void ChannelImpl::OnSubchannelChanged() {
  usable_.clear();
  const bool failover = options_.balancing == Balancing::kFailover;
  for (const auto& subchannel : subchannels_) {
    if (subchannel->ready() != nullptr) usable_.push_back(subchannel->ready());
    // A later address must not take the calls just because it connected faster.
    if (failover && (subchannel->ready() != nullptr || subchannel->on_first_try())) break;
  }
  // With several addresses the request is kept, in case it has to go to another server.
  direct_ = subchannels_.size() == 1 ? subchannels_.front()->ready_native() : nullptr;

  if (!usable_.empty()) {
    SetState(ChannelState::kReady);
    return SendQueued();
  }
  const bool all_failed =
      std::ranges::none_of(subchannels_, [](auto& r) { return r->failure().ok(); });
  SetState(all_failed ? ChannelState::kUnavailable : ChannelState::kConnecting);
  if (all_failed) FailUnreachableCalls();
  if (queue_.empty()) return;
  for (const auto& subchannel : subchannels_) subchannel->ShortenBackoff();
}

// A call fails only after every address was tried for it, so that it finds a server that has only
// just started.
void ChannelImpl::FailUnreachableCalls() {
  absl::Status why = Failures();
  if (!absl::IsUnauthenticated(why)) why = AsUnavailable(why);
  queue_.ForEach([&](Call& call) {
    const auto failed = [&](const auto& subchannel) {
      return subchannel->FailedSince(call.queued_in_epoch);
    };
    if (!call.wait_for_ready && std::ranges::all_of(subchannels_, failed)) End(call, why);
  });
}

// Returns the first address's code and cause, with the messages of all addresses.
absl::Status ChannelImpl::Failures() const {
  std::string message;
  for (const auto& subchannel : subchannels_) {
    message += Cat(message.empty() ? "" : "; ", subchannel->failure().message());
  }
  return WithMessage(subchannels_.front()->failure(), message);
}

void ChannelImpl::SetState(ChannelState state) {
  {
    const auto up =
        std::ranges::find_if(subchannels_, [](auto& r) { return r->ready() != nullptr; });
    const MutexLock lock(connection_mutex_);
    connection_ = state == ChannelState::kReady ? std::optional((*up)->info()) : std::nullopt;
  }
  if (state_.exchange(state, std::memory_order_release) == state) return;

  if (state != ChannelState::kConnecting && !has_first_outcome()) {
    if (state == ChannelState::kUnavailable) first_outcome_ = Failures();
    if (state == ChannelState::kClosed) first_outcome_ = ClosedError();
    has_first_outcome_.store(true, std::memory_order_release);
  }
  if (options_.on_state_change) {
    // The channel's deletion passes through the same queue, later.
    loop_->Schedule([this, state] {
      if (references_ > 0) options_.on_state_change(state);
    });
  }
}

std::optional<ConnectionInfo> ChannelImpl::connection() const {
  if (loop_->inherited()) return std::nullopt;
  const MutexLock lock(connection_mutex_);
  return connection_;
}

}  // namespace darpc::internal
