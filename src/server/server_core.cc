#include "src/server/server_core.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/manager.h"
#include "src/base/thread.h"

namespace darpc::internal {

absl::Status ServerCore::Start(const Address& address) {
  const auto hosts = SocketAddress::Resolve(address.host, address.port);
  DARPC_RETURN_IF_ERROR(hosts.status());
  for (const int cpu : options_.cores) DARPC_RETURN_IF_ERROR(StartWorker(cpu));
  for (int i = 0; options_.cores.empty() && i < options_.threads; ++i) {
    DARPC_RETURN_IF_ERROR(StartWorker(std::nullopt));
  }
  absl::Status status;
  Manager::Get().RunAndWait([&] { status = Listen(address, *hosts); });
  return status;
}

absl::Status ServerCore::StartWorker(std::optional<int> cpu) {
  absl::StatusOr<std::shared_ptr<Loop>> loop = Loop::Create(Loop::Kind::kDedicated, options_.poll);
  DARPC_RETURN_IF_ERROR(loop.status());
  const int index = static_cast<int>(workers_.size());
  auto worker = std::make_unique<Worker>(index, *std::move(loop), options_, methods_);
  absl::StatusOr<std::thread> thread = StartThread(Cat("darpc-core-", index), [this, &w = *worker] {
    w.Run();
    const std::lock_guard lock(mutex_);
    ++finished_;
    stopped_.notify_all();
  });
  DARPC_RETURN_IF_ERROR(thread.status());
  workers_.push_back(std::move(worker));
  threads_.push_back(*std::move(thread));
  return cpu.has_value() ? PinThread(threads_.back(), *cpu) : absl::OkStatus();
}

absl::Status ServerCore::Listen(const Address& address, const std::vector<SocketAddress>& hosts) {
  absl::StatusOr<Listeners> listeners = Listeners::Open(
      address, hosts, {options_.link, options_.backlog, options_.handshake_timeout, this});
  DARPC_RETURN_IF_ERROR(listeners.status());
  port_ = listeners->port;
  address_ = Address{address.transport, address.host, port_}.ToString();
  transports_ = std::move(listeners->transports);
  listeners_ = std::move(listeners->open);
  for (const auto& worker : workers_) {
    stall_watches_.emplace_back(worker->activity(), worker->index(), options_.stall_warning);
  }
  return absl::OkStatus();
}

absl::Status ServerCore::Accept(
    std::optional<int> core,
    absl::FunctionRef<LinkOrError(const std::shared_ptr<Host>&)> make_link) {
  int connections = 0;
  for (const auto& each : workers_) connections += each->load();
  if (connections >= options_.max_connections) {
    return absl::ResourceExhaustedError(
        Cat("it has ", options_.max_connections, " connections, its limit (max_connections)"));
  }
  if (core >= std::ssize(workers_)) {
    return absl::InvalidArgumentError(
        Cat("server_core is ", *core, ", but its cores are 0 to ", workers_.size() - 1));
  }
  Worker& worker =
      core.has_value() ? *workers_[*core] : **std::ranges::min_element(workers_, {}, &Worker::load);
  LinkOrError link = make_link(worker.loop().shared_from_this());
  if (!link.ok()) {
    Log(LogLevel::kWarning, Cat("cannot accept a connection: ", link.status().message()));
    return link.status();
  }
  worker.Adopt(++connections_accepted_, *std::move(link));
  return absl::OkStatus();
}

void ServerCore::Shutdown(std::optional<absl::Duration> grace) {
  const TimePoint deadline = After(SystemClock().Now(), grace.value_or(options_.shutdown_grace));
  Manager::Get().RunAndWait([this] { listeners_.clear(); });
  for (const auto& worker : workers_) worker->Drain(deadline);
}

bool ServerCore::Wait(absl::Duration timeout) {
  const TimePoint deadline = DeadlineIn(timeout, SystemClock());
  const auto all_finished = [this] { return finished_ == workers_.size(); };
  std::unique_lock lock(mutex_);
  if (Loop::Current() != nullptr || deadline == TimePoint::min()) return all_finished();
  if (deadline != kNever) return stopped_.wait_until(lock, deadline, all_finished);
  stopped_.wait(lock, all_finished);
  return true;
}

bool ServerCore::IsOwnThread() const {
  return std::ranges::any_of(workers_, [](auto& w) { return w->loop().IsHeldByThisThread(); });
}

ServerCore::~ServerCore() {
  Shutdown(std::nullopt);
  for (std::thread& thread : threads_) thread.join();
  // By the time this has run, the manager has also torn down what the Workers left to it.
  Manager::Get().RunAndWait([this] { stall_watches_.clear(); });
}

}  // namespace darpc::internal
