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
  std::shared_ptr<ChannelImpl> channel(
      new ChannelImpl(addresses, std::move(options), std::move(loop), make_link), &CloseAndDelete);
  channel->handle_ = channel;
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

// The last reference may be dropped anywhere, even inside one of the channel's own Endpoints.
void ChannelImpl::CloseAndDelete(ChannelImpl* channel) {
  const std::shared_ptr<Loop> lease = std::move(channel->lease_);
  channel->per_core_.reset();
  lease->Submit([channel] {
    channel->Close();
    channel->unreferenced_ = true;
    channel->OnEndpointGone();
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

void ChannelImpl::Submit(CallOperation& first) {
  loop_->Run([this, call = &static_cast<Call&>(first)]() mutable {
    while (call != nullptr) Forward(*std::exchange(call, call->next));
  });
}

// Sends the call at once if the queue is empty, and otherwise admits it to the queue.
[[gnu::always_inline]] inline void ChannelImpl::Forward(Call& call) {
  const Bytes request = call.message.bytes();
  const bool plain = call.extras == nullptr && !call.cancelled_early;
  std::byte* const slot = plain ? TrySendAtOnce(call, request.size()) : nullptr;
  if (slot == nullptr) return Admit(call);
  ByteWriter(slot).Put(request);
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
  call.WatchLimits();
  if (queue_size_ == 1 || streams) SendQueued();
}

bool ChannelImpl::IsFull() const {
  size_t places = usable_.empty() ? options_.queue_depth : 0;
  for (const ClientEndpoint* endpoint : usable_) places += endpoint->free_capacity();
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
    ClientEndpoint& endpoint = *usable_[next_usable_];
    if (request.size() > endpoint.max_message_size()) [[unlikely]] {
      End(call, TooLarge("the request", request.size(), endpoint.max_message_size()));
      return true;
    }
    if (endpoint.TrySend(call, request)) {
      Dequeue(call);
      call.stage = Call::Stage::kSent;
      return true;
    }
  }
  return false;
}

// The caller links the call in: at the back if it is new, and at the front if it was lost.
void ChannelImpl::Enqueue(Call& call) {
  call.stage = Call::Stage::kQueued;
  call.queued_in_epoch = epoch_;
  ++queue_size_;
  if (!usable_.empty()) return;
  for (const auto& subchannel : subchannels_) subchannel->ShortenBackoff();
}

void ChannelImpl::Dequeue(Call& call) {
  call.Unlink();
  --queue_size_;
  CountUnqueued();
}

Future<> ChannelImpl::Start(TransferSpec order, absl::Duration timeout) {
  return Transfer::Start(
      loop_, std::move(order), timeout,
      [channel = handle_.lock()](OfferId offer) -> absl::StatusOr<TransferScheduler*> {
        if (channel->closed()) return ClosedError();
        for (const auto& subchannel : channel->subchannels_) {
          if (TransferScheduler* found = subchannel->FindTransfers(offer)) return found;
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
}

void ChannelImpl::End(Call& call, const absl::Status& why) {
  if (call.stage == Call::Stage::kQueued) {
    Dequeue(call);
  } else {
    call.endpoint->Withdraw(call);
  }
  call.Fail(why);
}

void ChannelImpl::OnLost(Call& call, const absl::Status& why) {
  if (closed()) return call.Fail(ClosedError());
  // A stream does not keep the messages that it has sent.
  const bool may_repeat = (!MayHaveRun(why) || call.method->repeatable == Repeatable::kYes) &&
                          call.method->streaming == Streaming::kNone;
  // Without the limit, a request that crashes servers would be resent for ever.
  if (subchannels_.size() == 1 || !may_repeat || ++call.times_lost >= 2 * subchannels_.size()) {
    return call.Fail(why);
  }
  call.may_have_run |= MayHaveRun(why);
  CountQueued();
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
  direct_ = subchannels_.size() == 1 && !usable_.empty() ? usable_.front() : nullptr;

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
    loop_->Schedule([handle = handle_, state] {
      if (const auto channel = handle.lock()) channel->options_.on_state_change(state);
    });
  }
}

std::optional<ConnectionInfo> ChannelImpl::connection() const {
  if (loop_->inherited()) return std::nullopt;
  const MutexLock lock(connection_mutex_);
  return connection_;
}

}  // namespace darpc::internal
