#include "darpc/channel.h"

#include "src/base/errors.h"
#include "src/base/limits.h"
#include "src/base/manager.h"
#include "src/base/option_check.h"
#include "src/client/batch.h"
#include "src/client/channel_core.h"
#include "src/client/client_loops.h"

namespace darpc {
namespace {

using internal::Loop;

absl::Status Check(const ChannelOptions& options) {
  return internal::OptionCheck()
      .Range("greeting.size()", std::ssize(options.greeting), 0, internal::kMaxGreetingSize)
      .Interval("connect_timeout", options.connect_timeout)
      .Range("queue_depth", options.queue_depth, 1, internal::kMaxQueueDepth)
      .Range("max_queued_calls", options.max_queued_calls, 1, 1 << 20)
      .Range("liveness_timeout", options.liveness_timeout, absl::Milliseconds(10), absl::Hours(1))
      .Interval("min_backoff", options.min_backoff)
      .Range("max_backoff", options.max_backoff, options.min_backoff, absl::Hours(1))
      .Range("balancing", static_cast<int>(options.balancing), 0,
             static_cast<int>(Balancing::kRoundRobin))
      .Range("server_core", options.server_core.value_or(0), 0, internal::kMaxCores - 1)
      .All(options.poll)
      .All(options.link)
      .status();
}

}  // namespace

absl::StatusOr<Channel> Channel::Connect(std::string_view addresses, ChannelOptions options) {
  auto parsed = internal::ParseClientAddresses(addresses);
  DARPC_RETURN_IF_ERROR(parsed.status());
  for (internal::Address& address : *parsed) {
    DARPC_RETURN_IF_ERROR(address.RestrictTo(options.transports));
  }
  DARPC_RETURN_IF_ERROR(Check(options));
  const bool lazy = options.lazy;
  if (!lazy && Loop::Current() != nullptr) {
    return absl::FailedPreconditionError(
        "Connect() would block in a callback, handler or hook; set ChannelOptions::lazy");
  }
  DARPC_RETURN_IF_ERROR(internal::Manager::Start());
  absl::StatusOr<std::shared_ptr<Loop>> loop = internal::LeaseClientLoop(options.poll);
  DARPC_RETURN_IF_ERROR(loop.status());

  auto core = internal::ChannelCore::Open(*parsed, std::move(options), *std::move(loop));
  if (!lazy) {
    internal::SendBatches();
    core->loop().Await([&] { return core->has_first_outcome(); }, internal::kNever);
    DARPC_RETURN_IF_ERROR(core->first_outcome());
  }
  return Channel(std::move(core));
}

ChannelState Channel::state() const { return core_->state(); }

bool Channel::WaitForState(ChannelState wanted, absl::Duration timeout) const {
  if (Loop::Current() != nullptr) return state() == wanted;
  internal::SendBatches();
  std::atomic<bool> seen = false;  // The state may have moved on by the time this thread wakes.
  const auto settled = [&] {
    const ChannelState now = state();
    if (now == wanted) seen = true;
    return seen || now == ChannelState::kClosed;
  };
  core_->loop().Await(settled, internal::DeadlineIn(timeout, core_->loop().clock()));
  return seen;
}

std::optional<ConnectionInfo> Channel::connection() const { return core_->connection(); }

void Channel::Close() const {
  core_->loop().Run([core = core_] { core->Close(); });
}

}  // namespace darpc
