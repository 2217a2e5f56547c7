#include "src/server/server_impl.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/manager_thread.h"
#include "src/base/thread.h"
#include "src/loop/dedicated_driver.h"

namespace darpc::internal {

absl::StatusOr<std::unique_ptr<ServerImpl>> ServerImpl::Start(const Address& address,
                                                              const std::vector<Service*>& services,
                                                              ServerOptions options) {
  const auto hosts = SocketAddress::Resolve(address.host, address.port);
  DARPC_RETURN_IF_ERROR(hosts.status());
  std::vector<std::shared_ptr<Loop>> loops;
  while (loops.size() < ReactorGroup::SizeFor(options)) {
    auto loop = DedicatedDriver::CreateLoop(DedicatedDriver::Role::kServerCore, options.poll);
    DARPC_RETURN_IF_ERROR(loop.status());
    loops.push_back(*std::move(loop));
  }

  absl::StatusOr<std::unique_ptr<ReactorGroup>> group =
      ReactorGroup::Create(std::move(options), services, loops);
  DARPC_RETURN_IF_ERROR(group.status());
  std::unique_ptr<ServerImpl> server(new ServerImpl(*std::move(group)));
  for (const auto& reactor : server->group_->reactors()) {
    DARPC_RETURN_IF_ERROR(server->StartThreadFor(*reactor));
  }
  absl::Status status;
  ManagerThread::Get().RunAndWait([&] { status = server->Listen(address, *hosts); });
  DARPC_RETURN_IF_ERROR(status);
  return server;
}

absl::Status ServerImpl::StartThreadFor(Reactor& reactor) {
  absl::StatusOr<std::thread> thread =
      StartThread(Cat("darpc-core-", reactor.index()), [this, &reactor] {
        reactor.Run();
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
  absl::StatusOr<Listeners> listeners =
      Listeners::Open(address, hosts,
                      {group_->options().link, group_->options().backlog,
                       group_->options().handshake_timeout, this});
  DARPC_RETURN_IF_ERROR(listeners.status());
  port_ = listeners->port;
  address_ = Address{address.transport, address.host, port_}.ToString();
  transports_ = std::move(listeners->transports);
  listeners_ = std::move(listeners->open);
  for (const auto& reactor : group_->reactors()) {
    stall_detectors_.emplace_back(reactor->running_handler(), reactor->index(),
                                  group_->options().stall_warning);
  }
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
  // Once this task has run, the manager thread has also destroyed what the Reactors handed to it.
  ManagerThread::Get().RunAndWait([this] { stall_detectors_.clear(); });
}

}  // namespace darpc::internal
