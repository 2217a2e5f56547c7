#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "darpc/server.h"
#include "src/base/address.h"
#include "src/server/reactor.h"
#include "src/server/stall_watch.h"
#include "src/transport/listeners.h"

namespace darpc::internal {

// What a Server owns: its listeners, its Team and their threads.
class ServerCore {
 public:
  static absl::StatusOr<std::unique_ptr<ServerCore>> Start(const Address& address,
                                                           const std::vector<Service*>& services,
                                                           ServerOptions options);

  // Shuts down and joins the threads, so it must not run on one of them.
  ~ServerCore();

  void Shutdown(std::optional<absl::Duration> grace);
  bool Wait(absl::Duration timeout);

  Team& team() const { return *team_; }
  uint16_t port() const { return port_; }
  const std::string& address() const { return address_; }
  const std::vector<Transport>& transports() const { return transports_; }

 private:
  explicit ServerCore(std::unique_ptr<Team> team) : team_(std::move(team)) {}

  absl::Status StartThreadFor(Reactor& reactor);
  absl::Status Listen(const Address& address, const std::vector<SocketAddress>& hosts);

  const std::unique_ptr<Team> team_;
  std::vector<std::thread> threads_;
  uint16_t port_ = 0;
  std::string address_;
  std::vector<Transport> transports_;

  // The manager's.
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::deque<StallWatch> stall_watches_;

  std::mutex mutex_;
  std::condition_variable stopped_;
  size_t finished_ = 0;  // Threads.
};

}  // namespace darpc::internal
