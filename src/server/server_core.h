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
#include "src/server/method_table.h"
#include "src/server/stall_watch.h"
#include "src/server/worker.h"
#include "src/transport/listeners.h"

namespace darpc::internal {

// What a Server owns: its listeners, its Workers and their threads.
class ServerCore final : private Acceptor {
 public:
  ServerCore(MethodTable methods, ServerOptions options)
      : methods_(std::move(methods)), options_(std::move(options)) {}

  // Shuts down and joins the threads, so it must not run on one of them.
  ~ServerCore();

  absl::Status Start(const Address& address);
  void Shutdown(std::optional<absl::Duration> grace);
  bool Wait(absl::Duration timeout);

  bool IsOwnThread() const;

  uint16_t port() const { return port_; }
  const std::string& address() const { return address_; }
  const std::vector<Transport>& transports() const { return transports_; }

 private:
  absl::Status StartWorker(std::optional<int> cpu);
  absl::Status Listen(const Address& address, const std::vector<SocketAddress>& hosts);
  absl::Status Accept(
      std::optional<int> core,
      absl::FunctionRef<LinkOrError(const std::shared_ptr<Host>&)> make_link) override;

  const MethodTable methods_;
  const ServerOptions options_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<std::thread> threads_;
  uint16_t port_ = 0;
  std::string address_;
  std::vector<Transport> transports_;

  // The manager's.
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::deque<StallWatch> stall_watches_;
  uint64_t connections_accepted_ = 0;

  std::mutex mutex_;
  std::condition_variable stopped_;
  size_t finished_ = 0;  // Threads.
};

}  // namespace darpc::internal
