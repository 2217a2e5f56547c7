#include "src/server/server_impl.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/manager_thread.h"
#include "src/base/thread.h"
#include "src/loop/dedicated_driver.h"
#include "src/server/grpc_health.h"

namespace darpc::internal {

absl::StatusOr<std::unique_ptr<ServerImpl>> ServerImpl::Start(const Address& address,
                                                              const std::vector<Service*>& services,
                                                              ServerOptions options,
                                                              ReactorGroup::Role role) {
  const auto hosts = SocketAddress::Resolve(address.host, address.port);
  DARPC_RETURN_IF_ERROR(hosts.status());
  std::vector<std::shared_ptr<Loop>> loops;
  while (loops.size() < ReactorGroup::SizeFor(options)) {
    auto loop = DedicatedDriver::CreateLoop(DedicatedDriver::Role::kServerCore, options.poll);
    DARPC_RETURN_IF_ERROR(loop.status());
    loops.push_back(*std::move(loop));
  }

  absl::StatusOr<std::unique_ptr<ReactorGroup>> group =
      ReactorGroup::Create(std::move(options), services, loops, role);
  DARPC_RETURN_IF_ERROR(group.status());
  std::unique_ptr<ServerImpl> server(new ServerImpl(*std::move(group)));
  for (const auto& reactor : server->group_->reactors()) {
    DARPC_RETURN_IF_ERROR(server->StartThreadFor(*reactor));
  }
  absl::StatusOr<std::unique_ptr<Watchdog>> watchdog = Watchdog::Start(*server->group_);
  DARPC_RETURN_IF_ERROR(watchdog.status());
  server->watchdog_ = *std::move(watchdog);
  absl::Status status;
  ManagerThread::Get().RunAndWait([&] { status = server->Listen(address, *hosts); });
  DARPC_RETURN_IF_ERROR(status);
  if (const absl::Status probes = server->ServeProbes(); !probes.ok()) {
    return Prefixed("health_address", probes);
  }
  return server;
}

// Anybody may connect there, so the limits are small.
absl::Status ServerImpl::ServeProbes() {
  if (group_->options().health_address.empty()) return absl::OkStatus();
  absl::StatusOr<Address> address = ParseServerAddress(group_->options().health_address);
  DARPC_RETURN_IF_ERROR(address.status());
  DARPC_RETURN_IF_ERROR(address->RestrictTo({Transport::kTcp}));
  address->transport = Transport::kTcp;
  address->protocol = Protocol::kGrpc;
  absl::StatusOr<std::unique_ptr<ServerImpl>> probes = Start(*address, {&group_->grpc_health()},
                                                             {.poll = {.mode = Polling::kBlocking},
                                                              .queue_depth = 16,
                                                              .max_unfinished_calls = 16,
                                                              .max_connections = 256,
                                                              .max_message_size = 4096,
                                                              .max_streams = 16,
                                                              .max_unproven_connections = 256,
                                                              .statistics = false},
                                                             ReactorGroup::Role::kHealthPort);
  DARPC_RETURN_IF_ERROR(probes.status());
  probes_ = *std::move(probes);
  return absl::OkStatus();
}

absl::Status ServerImpl::StartThreadFor(Reactor& reactor) {
  absl::StatusOr<std::thread> thread =
      StartThread(Cat("darpc-core-", reactor.index()), [this, &reactor] {
        reactor.Run();
        // The health port has said NOT_SERVING until now.
        if (reactor.index() == 0 && probes_ != nullptr) probes_->Shutdown(std::nullopt);
        const MutexLock lock(mutex_);
        ++finished_;
        stopped_.notify_all();
      });
  DARPC_RETURN_IF_ERROR(thread.status());
  threads_.push_back(*std::move(thread));
  if (group_->options().cores.empty()) return absl::OkStatus();
  return PinThread(threads_.back(), group_->options().cores[reactor.index()]);
}

absl::Status ServerImpl::Listen(const Address& address, const std::vector<SocketAddress>& hosts) {
  const ServerOptions& options = group_->options();
  const Protocols protocols = {.darpc = address.protocol == Protocol::kDarpc, .grpc = options.grpc};
  absl::StatusOr<Listeners> listeners = Listeners::Open(
      address, hosts,
      {options.link, options.backlog, options.handshake_timeout, this, protocols, address.tls});
  DARPC_RETURN_IF_ERROR(listeners.status());
  port_ = listeners->port;
  address_ = Address{address.transport, address.host, port_, {}, address.protocol}.ToString();
  transports_ = std::move(listeners->transports);
  listeners_ = std::move(listeners->open);
  return absl::OkStatus();
}

absl::Status ServerImpl::Accept(
    std::optional<int> core,
    absl::FunctionRef<LinkOrError(const std::shared_ptr<LoopInterface>&)> make_link) {
  return group_->Accept(core, [&](const std::shared_ptr<LoopInterface>& loop) {
    LinkOrError link = make_link(loop);
    if (!link.ok()) OnAcceptFailed(link.status());
    return link;
  });
}

void ServerImpl::OnAcceptFailed(const absl::Status& why) {
  accept_failures_->Add(Cat("cannot accept a connection: ", why.message()));
}

void ServerImpl::Shutdown(std::optional<absl::Duration> grace) {
  if (inherited()) return;
  const TimePoint deadline =
      After(SystemClock().Now(), grace.value_or(group_->options().shutdown_grace));
  ManagerThread::Get().RunAndWait([this] {
    listeners_.clear();
    accept_failures_.reset();
  });
  group_->grpc_health().Shutdown();

  for (const auto& reactor : group_->reactors()) reactor->Drain(deadline);
}

bool ServerImpl::Wait(absl::Duration timeout) {
  if (inherited()) return true;
  const TimePoint deadline = DeadlineIn(timeout, SystemClock());
  const auto all_finished = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return finished_ == group_->reactors().size();
  };
  const MutexLock lock(mutex_);
  if (Loop::Current() != nullptr || deadline == TimePoint::min()) return all_finished();
  if (deadline != kNever) return stopped_.wait_until(mutex_, deadline, all_finished);
  stopped_.wait(mutex_, all_finished);
  return true;
}

ServerImpl::~ServerImpl() {
  Shutdown(std::nullopt);
  for (size_t i = threads_.size(); i < group_->reactors().size(); ++i) {
    group_->OnDrained();  // This Reactor's thread never started.
  }
  for (std::thread& thread : threads_) thread.join();
  watchdog_.reset();
  // Once this task has run, the manager thread has also destroyed what the Reactors handed to it.
  ManagerThread::Get().RunAndWait([] {});
}

}  // namespace darpc::internal
