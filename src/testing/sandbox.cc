#include <cstdlib>
#include <thread>

#include "absl/debugging/leak_check.h"
#include "src/base/log.h"
#include "src/client/batch.h"
#include "src/client/channel_core.h"
#include "src/client/check_options.h"
#include "src/server/check_options.h"
#include "src/server/worker.h"
#include "src/testing/world.h"

namespace darpc::testing {
namespace {

using internal::Cat;
using internal::Loop;
using internal::Team;

constexpr absl::Duration kPatienceWithHandlers = absl::Seconds(5);
constexpr absl::Duration kLongestAdvance = absl::Hours(24 * 366);

// No peer can fall silent here, and each check on one would be a stop for `Advance`.
constexpr absl::Duration kRarely = absl::Hours(1);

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

Sandbox::World::World()
    : loop_(Required(Loop::Create(Loop::Kind::kPassive, {.mode = Polling::kBlocking}, clock_))),
      pipes_(std::make_shared<internal::PipeCluster>(loop_, Required(internal::Bell::Create()))) {
  AsHolder([this] { Require(loop_->Attach(pipes_)); });
}

Sandbox::World::~World() {
  for (const auto& [address, team] : servers_) {
    for (const auto& worker : team->workers()) worker->Drain(clock_->Now());
  }
  const auto drained = [this] {
    return std::ranges::all_of(servers_,
                               [](const auto& server) { return server.second->drained(); });
  };
  const bool answered =
      loop_->Await(drained, internal::DeadlineIn(kPatienceWithHandlers, internal::SystemClock()));
  AsHolder([&] {
    loop_->Stop();
    if (answered) return servers_.clear();
    internal::Log(LogLevel::kError, "a Sandbox ends with a handler that has not answered");
    for (auto& [address, team] : servers_) absl::IgnoreLeak(team.release());  // It still may.
  });
}

void Sandbox::World::AsHolder(absl::FunctionRef<void()> code) const {
  for (;; std::this_thread::yield()) {
    if (const Loop::Hold hold(*loop_); hold) return code();
  }
}

absl::StatusOr<std::string> Sandbox::World::Serve(const std::vector<Service*>& services,
                                                  ServerOptions options) {
  options.threads = static_cast<int>(Team::SizeFor(options));
  options.cores = {};
  options.probe_interval = kRarely;
  DARPC_RETURN_IF_ERROR(internal::CheckOptions(options));
  absl::StatusOr<internal::MethodTable> methods = internal::MethodTable::Build(services);
  DARPC_RETURN_IF_ERROR(methods.status());
  const std::vector<std::shared_ptr<Loop>> loops(options.threads, loop_);
  const std::string address = Cat("sandbox:", servers_.size() + 1);
  servers_[address] = std::make_unique<Team>(std::move(options), *std::move(methods), loops);
  return address;
}

absl::StatusOr<Channel> Sandbox::World::Connect(const std::string& address,
                                                ChannelOptions options) {
  const auto server = servers_.find(address);
  if (server == servers_.end()) {
    return absl::InvalidArgumentError(
        Cat(address, " is not an address that Sandbox::Serve() returned"));
  }
  options.mode = ClientMode::kPassive;
  options.liveness_timeout = kRarely;
  DARPC_RETURN_IF_ERROR(internal::CheckOptions(options));

  const auto make_link = [this, &team = *server->second,
                          link = options.link](std::optional<int> core) -> internal::LinkOrError {
    internal::PipeCluster::Pipe pipe = pipes_->MakePipe(link, team.options().link);
    const absl::Status accepted =
        team.Accept(core, [&](const auto& /*host*/) { return std::move(pipe.server); });
    if (!accepted.ok()) return internal::Rejection(accepted);
    return std::move(pipe.client);
  };
  const bool lazy = options.lazy;
  auto core = internal::ChannelCore::Open(*internal::ParseClientAddresses(address),
                                          std::move(options), loop_, make_link);
  Advance(absl::ZeroDuration());
  if (!lazy && core->has_first_outcome()) DARPC_RETURN_IF_ERROR(core->first_outcome());
  return Channel(std::move(core));
}

void Sandbox::World::Advance(absl::Duration time) {
  if (loop_->IsHeldByThisThread()) {  // A handler that takes time.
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
      clock_->now = std::min(loop_->next_timer(), end);
    }
  });
}

Sandbox::Sandbox() : world_(std::make_unique<World>()) {}

Sandbox::~Sandbox() = default;

absl::StatusOr<std::string> Sandbox::Serve(const std::vector<Service*>& services,
                                           ServerOptions options) {
  return world_->Serve(services, std::move(options));
}

absl::StatusOr<Channel> Sandbox::Connect(const std::string& address, ChannelOptions options) {
  return world_->Connect(address, std::move(options));
}

absl::StatusOr<Channel> Sandbox::ServeAndConnect(const std::vector<Service*>& services) {
  const absl::StatusOr<std::string> address = Serve(services);
  return address.ok() ? Connect(*address) : address.status();
}

void Sandbox::DropNextRequest() { world_->pipes().DropNextFrom(internal::Side::kClient); }

void Sandbox::DropNextReply() { world_->pipes().DropNextFrom(internal::Side::kServer); }

void Sandbox::Settle() { world_->Advance(absl::ZeroDuration()); }

void Sandbox::Advance(absl::Duration time) { world_->Advance(time); }

}  // namespace darpc::testing
