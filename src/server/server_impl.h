#pragma once

#include <condition_variable>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "darpc/internal/mutex.h"
#include "darpc/server.h"
#include "src/base/address.h"
#include "src/base/counted_warning.h"
#include "src/base/fork.h"
#include "src/server/reactor.h"
#include "src/server/watchdog.h"
#include "src/transport/listeners.h"

namespace darpc::internal {

// The implementation of a Server, which owns it. It holds the listeners, the ReactorGroup and the
// cores' threads. Any thread may call its public methods.
class ServerImpl final : private Acceptor {
 public:
  static absl::StatusOr<std::unique_ptr<ServerImpl>> Start(
      const Address& address, const std::vector<Service*>& services, ServerOptions options,
      ReactorGroup::Role role = ReactorGroup::Role::kServer);

  // Shuts down and joins the cores' threads, so it must not run on a core.
  ~ServerImpl();

  void Shutdown(std::optional<absl::Duration> grace);
  bool Wait(absl::Duration timeout);

  bool inherited() const { return generation_.inherited(); }
  ReactorGroup& group() const { return *group_; }
  uint16_t port() const { return port_; }
  const std::string& address() const { return address_; }
  std::string health_address() const { return probes_ != nullptr ? probes_->address() : ""; }
  const std::vector<Transport>& transports() const { return transports_; }

 private:
  explicit ServerImpl(std::unique_ptr<ReactorGroup> group) : group_(std::move(group)) {}

  absl::Status Accept(
      std::optional<int> core,
      absl::FunctionRef<LinkOrError(const std::shared_ptr<LoopInterface>&)> make_link) override;
  void OnAcceptFailed(const absl::Status& why) override;

  absl::Status StartThreadFor(Reactor& reactor);
  absl::Status Listen(const Address& address, const std::vector<SocketAddress>& hosts);
  absl::Status ServeProbes();

  const ForkGeneration generation_ = {};
  const std::unique_ptr<ReactorGroup> group_;
  std::vector<std::thread> threads_;
  std::unique_ptr<Watchdog> watchdog_;
  uint16_t port_ = 0;
  std::string address_;
  std::vector<Transport> transports_;

  // The health port has a server of its own, so that nothing else can be reached through it.
  std::unique_ptr<ServerImpl> probes_;

  // Only the manager thread uses these two members.
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::optional<CountedWarning> accept_failures_{std::in_place};

  Mutex mutex_;
  std::condition_variable_any stopped_;
  size_t finished_ ABSL_GUARDED_BY(mutex_) = 0;  // It counts the threads that have ended.
};

}  // namespace darpc::internal
