#include <cstdlib>
#include <thread>

#include "absl/debugging/leak_check.h"
#include "src/base/log.h"
#include "src/client/channel_impl.h"
#include "src/client/check_options.h"
#include "src/futures/open_batches.h"
#include "src/loop/passive_driver.h"
#include "src/server/check_options.h"
#include "src/server/reactor.h"
#include "src/testing/nested_driver.h"
#include "src/testing/sandbox_impl.h"

namespace darpc::testing {
namespace {

using internal::Cat;
using internal::Loop;
using internal::ReactorGroup;

constexpr absl::Duration kWaitForHandlers = absl::Seconds(5);
constexpr absl::Duration kLongestAdvance = absl::Hours(24 * 366);

// No peer can fall silent here, and `Advance` would have to stop at each liveness check.
constexpr absl::Duration kLongInterval = absl::Hours(1);

void Require(const absl::Status& status) {
  if (status.ok()) return;
  internal::Log(LogLevel::kError, Cat("cannot make a Sandbox: ", status.message()));
  std::abort();
}

template <typename T>
T Required(absl::StatusOr<T> made) {
  Require(made.status());
  return *std::move(made);
}

}  // namespace

Sandbox::Impl::Impl()
    : loop_(Required(internal::PassiveDriver::CreateLoop({.mode = Polling::kBlocking}, clock_))) {
  AsHolder([this] { AttachPipes(loop_); });
}

void Sandbox::Impl::AttachPipes(const std::shared_ptr<Loop>& loop) {
  auto& pipes = pipes_[loop.get()];
  pipes =
      std::make_shared<internal::PipeCluster>(loop, losses_, Required(internal::EventFd::Create()));
  Require(loop->Attach(pipes));
}

std::shared_ptr<Loop> Sandbox::Impl::AddCore() {
  std::shared_ptr<Loop> core =
      cores_.emplace_back(Required(Loop::Create({.borrowable = false,
                                                 .poll_batch = PollOptions().batch,
                                                 .time_sliced = true,
                                                 .manual_clock = clock_})));
  core->SetDriver(std::make_unique<internal::NestedDriver>(*core, loop_));
  core->RunAsHolder([&] { AttachPipes(core); });
  // This is posted, since the Loop may be in the middle of polling its Clusters.
  loop_->Post([this, core] {
    Require(loop_->Attach(std::make_shared<internal::NestedLoopCluster>(loop_, core)));
  });
  return core;
}

Sandbox::Impl::~Impl() {
  for (const auto& [address, group] : servers_) {
    for (const auto& reactor : group->reactors()) reactor->Drain(clock_->Now());
  }
  const auto drained = [this] {
    return std::ranges::all_of(servers_,
                               [](const auto& server) { return server.second->drained(); });
  };
  const bool answered = loop_->driver().Await(
      drained, internal::DeadlineIn(kWaitForHandlers, internal::SystemClock()));
  AsHolder([&] {
    for (const auto& core : cores_) core->RunAsHolder([&] { core->Stop(); });
    loop_->Stop();
    if (answered) return servers_.clear();
    internal::Log(LogLevel::kError, "a Sandbox ends with a handler that has not answered");
    for (auto& [address, group] : servers_)
      absl::IgnoreLeak(group.release());  // It may still answer.
  });
}

void Sandbox::Impl::AsHolder(absl::FunctionRef<void()> code) const {
  for (;; std::this_thread::yield()) {
    if (const Loop::Hold hold(*loop_); hold) return code();
  }
}

absl::StatusOr<std::string> Sandbox::Impl::Serve(const std::vector<Service*>& services,
                                                 ServerOptions options) {
  options.threads = static_cast<int>(ReactorGroup::SizeFor(options));
  options.cores = {};
  options.probe_interval = kLongInterval;
  DARPC_RETURN_IF_ERROR(internal::CheckOptions(options));
  std::vector<std::shared_ptr<Loop>> loops(options.threads);
  AsHolder([&] { std::ranges::generate(loops, [this] { return AddCore(); }); });
  absl::StatusOr<std::unique_ptr<ReactorGroup>> group =
      ReactorGroup::Create(std::move(options), services, loops);
  DARPC_RETURN_IF_ERROR(group.status());
  std::string address = Cat("sandbox:", servers_.size() + 1);
  servers_[address] = *std::move(group);
  return address;
}

absl::StatusOr<Channel> Sandbox::Impl::Connect(const std::string& address, ChannelOptions options) {
  options.mode = ClientMode::kShared;  // Every channel runs on the Sandbox's Loop.
  options.poller = nullptr;
  options.liveness_timeout = kLongInterval;
  const auto unknown = [](std::string_view name) {
    return absl::InvalidArgumentError(
        Cat(name, " is not an address that Sandbox::Serve() returned"));
  };
  if (options.resolver)
    return absl::InvalidArgumentError("a Sandbox has no thread for a resolver; use SetAddresses()");
  DARPC_RETURN_IF_ERROR(internal::CheckOptions(options));
  auto addresses = internal::ParseClientAddresses(address);
  if (!addresses.ok()) return unknown(address);
  for (const internal::Address& each : *addresses) {
    if (!servers_.contains(each.ToString())) return unknown(each.ToString());
  }

  const auto make_link = [this, unknown, link = options.link](
                             const internal::Address& to,
                             std::optional<int> core) -> internal::LinkOrError {
    const auto server = servers_.find(to.ToString());
    if (server == servers_.end()) return unknown(to.ToString());
    ReactorGroup& group = *server->second;
    internal::PipeCluster::Pipe pipe;
    const absl::Status accepted = group.Accept(core, [&](const auto& host) {
      pipe = pipes_.at(loop_.get())->MakePipeTo(*pipes_.at(host.get()), link, group.options().link);
      return std::move(pipe.server);
    });
    if (!accepted.ok()) return internal::Rejection(accepted);
    return std::move(pipe.client);
  };
  const bool lazy = options.lazy;
  auto channel = internal::ChannelImpl::Open({address, *std::move(addresses)}, std::move(options),
                                             loop_, make_link);
  Advance(absl::ZeroDuration());
  if (!lazy && channel->has_first_outcome()) DARPC_RETURN_IF_ERROR(channel->first_outcome());
  return internal::PrivateAccess::Make<Channel>(std::move(channel));
}

void Sandbox::Impl::Advance(absl::Duration time) {
  if (loop_->IsHeldByThisThread()) {  // A handler is simulating work that takes time.
    clock_->now = internal::After(clock_->Now(), std::min(time, kLongestAdvance));
    return;
  }
  internal::SendBatches();
  AsHolder([&] {
    const internal::TimePoint end = internal::After(clock_->Now(), std::min(time, kLongestAdvance));
    for (;;) {
      while (loop_->Step()) {
      }
      if (clock_->Now() >= end) return;
      internal::TimePoint next = std::min(loop_->next_timer(), end);
      for (const auto& core : cores_) next = std::min(next, core->next_timer());
      clock_->now = next;
    }
  });
}

Sandbox::Sandbox() : impl_(std::make_unique<Impl>()) {}

Sandbox::~Sandbox() = default;

absl::StatusOr<std::string> Sandbox::Serve(const std::vector<Service*>& services,
                                           ServerOptions options) {
  return impl_->Serve(services, std::move(options));
}

absl::StatusOr<Channel> Sandbox::Connect(const std::string& address, ChannelOptions options) {
  return impl_->Connect(address, std::move(options));
}

absl::StatusOr<Channel> Sandbox::ServeAndConnect(const std::vector<Service*>& services) {
  const absl::StatusOr<std::string> address = Serve(services);
  return address.ok() ? Connect(*address) : address.status();
}

void Sandbox::DropNextRequest() { ++impl_->losses().requests; }

void Sandbox::DropNextReply() { ++impl_->losses().answers; }

void Sandbox::Settle() { impl_->Advance(absl::ZeroDuration()); }

void Sandbox::Advance(absl::Duration time) { impl_->Advance(time); }

}  // namespace darpc::testing
