// A channel's life, and the state of its servers.

#include "src/client/channel_impl.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/client/per_core_channels.h"
#include "src/protocol/transfer.h"

namespace darpc::internal {
namespace {

// An error names this many servers, so that it stays readable for a large fleet.
constexpr size_t kMostServersInError = 8;

bool HasPlainCalls(const ChannelOptions& options) {
  return options.mode != ClientMode::kPerCore && options.interceptors.empty() &&
         options.default_timeout == absl::InfiniteDuration() && options.retry.codes.empty() &&
         !options.retry.hedge_after.has_value();
}

}  // namespace

// Opening and closing.

std::shared_ptr<ChannelImpl> ChannelImpl::Open(const ChannelTarget& target, ChannelOptions options,
                                               std::shared_ptr<Loop> loop, LinkMaker make_link) {
  std::shared_ptr<ChannelImpl> channel(
      new ChannelImpl(target, std::move(options), std::move(loop), std::move(make_link)),
      [](ChannelImpl* shared) { shared->DropReference(); });
  channel->loop().Run([channel] {
    channel->loop().gate().Enter(*channel) ? channel->discovery_.Start() : channel->Close();
  });
  return channel;
}

ChannelImpl::ChannelImpl(const ChannelTarget& target, ChannelOptions options,
                         std::shared_ptr<Loop> loop, LinkMaker make_link)
    : loop_(loop->shared_from_this()),
      lease_(std::move(loop)),
      max_message_size_(options.max_message_size),
      has_plain_calls_(HasPlainCalls(options)),
      options_(std::move(options)),
      first_target_(target),
      make_link_(std::move(make_link)),
      discovery_(*loop_, target, options_, /*looks_up_names=*/!make_link_,
                 [this] { OnDiscovery(); }) {
  if (options_.mode == ClientMode::kPerCore)
    per_core_ = std::make_unique<PerCoreChannels>(target, options_);
}

ChannelImpl::~ChannelImpl() = default;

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
  discovery_.Stop();
  balancer_.Close();
  direct_ = nullptr;
  UpdateDirectSizeLimit();
  SetState(ChannelState::kClosed);
  RouteQueuedCalls();
  while (!backing_off_.empty()) End(backing_off_.front(), ClosedError());
  OnEndpointGone();
}

void ChannelImpl::OnEndpointGone() {
  if (!closed()) return balancer_.RemoveFinishedLater();
  if (!balancer_.finished()) return;
  Member::Unlink();
  // It is deleted from the ready queue, since the options hold the application's callback.
  if (unreferenced_) loop_->Schedule([channel = std::unique_ptr<ChannelImpl>(this)] {});
}

absl::StatusOr<TransferScheduler*> ChannelImpl::FindTransfers(OfferId offer) const {
  if (closed()) return ClosedError();
  for (const auto& backend : balancer_.all()) {
    for (const auto& subchannel : backend->subchannels()) {
      if (TransferScheduler* const found = subchannel->FindTransfers(offer)) return found;
    }
  }
  return GrantGone();
}

// The state of the servers.

void ChannelImpl::SetAddresses(std::vector<Address> addresses) {
  if (!closed()) discovery_.SetAddresses(std::move(addresses));
}

void ChannelImpl::OnDiscovery() {
  const std::vector<Address> servers = discovery_.Servers();
  speaks_only_grpc_ =
      !servers.empty() && std::ranges::count(servers, Protocol::kDarpc, &Address::protocol) == 0;
  balancer_.SetServers(servers);
  OnServersChanged();
}

void ChannelImpl::OnServersChanged() {
  if (closed()) return;
  balancer_.Update(discovery_.complete());
  ChooseDirectConnection();
  UpdateDirectSizeLimit();
  const bool ready = !balancer_.usable().empty();
  unavailable_ = ready ? absl::OkStatus() : Failures();
  if (balancer_.listed().empty()) discovery_.LookUpSoon();
  SetState(ready               ? ChannelState::kReady
           : unavailable_.ok() ? ChannelState::kConnecting
                               : ChannelState::kUnavailable);
  RouteQueuedCalls();
}

void ChannelImpl::ChooseDirectConnection() {
  direct_ = nullptr;
  if (balancer_.sharing().size() != 1 || options_.picker) return;
  Backend& backend = *balancer_.sharing().front();
  Subchannel& subchannel = *backend.usable().front();
  if (backend.usable().size() > 1 || subchannel.breaker().state() != CircuitBreaker::State::kClosed)
    return;
  direct_ = subchannel.ready_native();
  direct_meter_ = &backend.meter();
}

// If every server has failed, returns the first server's code and cause, with the messages of all.
absl::Status ChannelImpl::Failures() const {
  const std::span<Backend* const> listed = balancer_.listed();
  if (listed.empty()) {
    if (!discovery_.complete() || !discovery_.failure().ok()) return discovery_.failure();
    return ConnectError(ConnectFailure::kNameNotFound, "the channel's list of servers is empty");
  }
  if (std::ranges::any_of(listed, &absl::Status::ok, &Backend::failure)) return absl::OkStatus();
  std::string message;
  for (const Backend* backend : listed.first(std::min(listed.size(), kMostServersInError))) {
    message += Cat(message.empty() ? "" : "; ", backend->failure().message());
  }
  if (listed.size() > kMostServersInError)
    message += Cat("; and ", listed.size() - kMostServersInError, " more");
  return WithMessage(listed.front()->failure(), message);
}

void ChannelImpl::SetState(ChannelState state) {
  {
    const MutexLock lock(connection_mutex_);
    connection_ = state == ChannelState::kReady ? std::optional(balancer_.usable().front()->info())
                                                : std::nullopt;
  }
  if (state_.exchange(state, std::memory_order_release) == state) return;

  if (state != ChannelState::kConnecting && !has_first_outcome()) {
    if (state == ChannelState::kUnavailable) first_outcome_ = unavailable_;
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
