#include "darpc/channel.h"

#include "darpc/poller.h"
#include "darpc/statistics.h"
#include "src/base/errors.h"
#include "src/base/manager_thread.h"
#include "src/client/channel_impl.h"
#include "src/client/loop_pool.h"
#include "src/client/per_core_channels.h"
#include "src/futures/open_batches.h"
#include "src/loop/driver.h"

namespace darpc {
namespace {

using internal::Loop;

absl::StatusOr<std::shared_ptr<Loop>> LoopFor(const ChannelOptions& options) {
  if (options.poller != nullptr) {
    std::shared_ptr<Loop> loop = internal::PrivateAccess::LoopOf(*options.poller);
    if (loop->inherited()) return internal::Prefixed("the poller", internal::InheritedError());
    return loop;
  }
  if (options.mode != ClientMode::kPassive) {
    return internal::LeaseClientLoop(
        options.mode == ClientMode::kActive ? ClientMode::kActive : ClientMode::kShared,
        options.poll);
  }
  // The channel gets a Poller of its own, which is destroyed with the last copy of the pointer.
  absl::StatusOr<Poller> poller = Poller::Create(options.poll);
  DARPC_RETURN_IF_ERROR(poller.status());
  Loop* const loop = internal::PrivateAccess::LoopOf(*poller).get();
  return std::shared_ptr<Loop>(std::make_shared<Poller>(*std::move(poller)), loop);
}

}  // namespace

absl::StatusOr<Channel> Channel::Connect(std::string_view addresses, ChannelOptions options) {
  const auto target = internal::ChannelTarget::Parse(addresses, options);
  DARPC_RETURN_IF_ERROR(target.status());
  const bool lazy = options.lazy;
  if (!lazy && Loop::Current() != nullptr) {
    return absl::FailedPreconditionError(
        "Connect() would block in a callback, handler or hook; set ChannelOptions::lazy");
  }
  DARPC_RETURN_IF_ERROR(internal::ManagerThread::Start());
  absl::StatusOr<std::shared_ptr<Loop>> loop = LoopFor(options);
  DARPC_RETURN_IF_ERROR(loop.status());

  auto impl = internal::ChannelImpl::Open(*target, std::move(options), *std::move(loop));
  if (!lazy) {
    internal::SendBatches();
    impl->loop().driver().Await([&] { return impl->has_first_outcome(); }, internal::kNever);
    DARPC_RETURN_IF_ERROR(impl->first_outcome());
  }
  return Channel(std::move(impl));
}

ChannelState Channel::state() const { return internal::LocalImplOf(*this)->state(); }

bool Channel::WaitForState(ChannelState wanted, absl::Duration timeout) const {
  if (Loop::Current() != nullptr) return state() == wanted;
  internal::SendBatches();
  std::atomic<bool> seen = false;  // The state may have moved on by the time this thread wakes.
  const auto can_return = [&] {
    const ChannelState now = state();
    if (now == wanted) seen = true;
    return seen || now == ChannelState::kClosed;
  };
  impl_->loop().driver().Await(can_return, internal::DeadlineIn(timeout, internal::SystemClock()));
  return seen;
}

std::optional<ConnectionInfo> Channel::connection() const {
  return internal::LocalImplOf(*this)->connection();
}

absl::Status Channel::SetAddresses(std::string_view addresses) const {
  if (impl_->loop().inherited()) return internal::InheritedError();
  if (impl_->options().resolver) {
    return absl::FailedPreconditionError("SetAddresses() is not for a channel with a resolver");
  }
  auto target = impl_->first_target().WithAddresses(addresses, impl_->options());
  DARPC_RETURN_IF_ERROR(target.status());
  // A callback may destroy this Channel.
  const std::shared_ptr<internal::ChannelImpl> impl = impl_;
  if (impl->per_core() != nullptr) impl->per_core()->SetAddresses(target->addresses);
  impl->loop().Run([impl, list = std::move(target->addresses)] { impl->SetAddresses(list); });
  return absl::OkStatus();
}

v1::ChannelStatistics Channel::statistics() const {
  if (impl_->loop().inherited()) return {};
  std::vector<std::shared_ptr<internal::ChannelMeters>> meters;
  if (impl_->per_core() != nullptr) meters = impl_->per_core()->meters();
  meters.insert(meters.begin(), impl_->meters());
  return internal::ChannelMeters::Report(meters);
}

void Channel::Close() const {
  if (impl_->loop().inherited()) return;
  // A callback may destroy this Channel.
  const std::shared_ptr<internal::ChannelImpl> impl = impl_;
  if (impl->per_core() != nullptr) impl->per_core()->Close();
  impl->loop().Run([impl] {
    impl->Close();
    // Nobody will poll the channel's private Loop again, so stopping it finishes the remaining
    // work.
    const ChannelOptions& options = impl->options();
    if (options.mode == ClientMode::kPassive && options.poller == nullptr) impl->loop().Stop();
  });
}

}  // namespace darpc
