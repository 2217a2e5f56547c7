#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "darpc/connection.h"
#include "darpc/interceptor.h"
#include "darpc/key.h"
#include "darpc/options.h"
#include "darpc/service.h"
#include "darpc/transport.h"

namespace darpc {

// Each hook is optional and runs on the connection's core, so on a server with several threads it
// may run for several connections at once. Like a handler, it must not block.
struct ServerHooks {
  // Decides on a new connection. An error rejects it, and reaches the client. It may also choose
  // the connection's core.
  std::function<absl::Status(Connection& connection)> accept = {};

  // Runs once for each accepted connection, before its first handler.
  std::function<void(Connection& connection)> open = {};

  // Runs once for each opened connection, after its last handler has answered.
  std::function<void(Connection& connection, const absl::Status& reason)> close = {};
};

struct ServerOptions {
  // One thread is pinned to each of these CPUs, which must be in the process's affinity mask.
  std::vector<int> cores = {};

  // Unpinned threads, in place of `cores`. 1 to 1,024.
  int threads = 1;

  ServerHooks hooks = {};
  PollOptions poll = {};
  LinkOptions link = {};

  // The most calls that a client may have in flight on one connection. 1 to 65,536.
  int queue_depth = 256;

  // The most calls of one connection that await a deferred answer or room to send it, counting
  // those that the client has given up. More get RESOURCE_EXHAUSTED. 1 to 1,048,576.
  int max_unfinished_calls = 1024;

  // More are rejected with RESOURCE_EXHAUSTED. 1 to 1,048,576.
  int max_connections = 16384;

  // Connection requests that may wait in the kernel. 1 to 65,535.
  int backlog = 1024;

  // How long a new connection may take to greet the server. 1 ms to 1 h.
  absl::Duration handshake_timeout = absl::Seconds(5);

  // How often the server checks that the host of a quiet client is still there. 1 ms to 1 h.
  absl::Duration probe_interval = absl::Seconds(5);

  // A handler that keeps its core for this long is named in the log. 1 ms to 1 h.
  absl::Duration stall_warning = absl::Seconds(1);

  // The grace that the destructor and a plain `Shutdown()` give. 0 or more.
  absl::Duration shutdown_grace = absl::Seconds(5);

  // Those that the address may use. Empty for all.
  std::vector<Transport> transports = {};

  // Of a serialised message, either way; a client may lower it. 1 to 2,147,483,647.
  int max_message_size = 64 << 20;

  // Bounds the large messages that a connection holds. At this many bytes of unanswered requests,
  // or of unread streamed messages, more of that kind get RESOURCE_EXHAUSTED. At this many of
  // unsent replies, its calls wait to start, and at four times as many a deferred reply fails. 1 or
  // more.
  int64_t max_unfinished_bytes = 256 << 20;

  // The most streaming calls of one connection. They count neither in `queue_depth` nor in
  // `max_unfinished_calls`. More get RESOURCE_EXHAUSTED. 1 to 65,536.
  int max_streams = 1024;

  // A client must prove one of these, or get UNAUTHENTICATED, before any hook or handler hears of
  // it. With none, every client without a key is let in. At most 64, each with its own name.
  std::vector<Key> keys = {};

  // The most connections on one core that have yet to prove a key. They do not count in
  // `max_connections`, and another ends the oldest, whose client tries again: so silent strangers
  // keep nobody out. 1 to 65,536.
  int max_unproven_connections = 1024;

  std::vector<ServerInterceptor> interceptors = {};

  // The server's health until the first `SetHealth`.
  absl::Status health = {};

  // Offer darpc.v1.Reflection, which tells clients the services and their messages.
  bool reflection = true;

  // Count and time each method's calls, and offer darpc.v1.Statistics.
  bool statistics = true;
};

namespace v1 {
class ServerStatistics;
}

namespace internal {
class ServerImpl;
}

// A running server and its threads. Move-only; its methods may be called from any thread.
class Server {
 public:
  // Listens on `address`: "HOST:PORT" after "rdma://", "shm://" or "tcp://", or bare for every
  // transport that can serve it. Port 0 asks for a free one. The services must outlive the Server.
  static absl::StatusOr<Server> Start(std::string_view address,
                                      const std::vector<Service*>& services,
                                      ServerOptions options = {});

  Server(Server&& other) noexcept;
  Server& operator=(Server&& other) noexcept;

  // Shuts down, and waits until every handler has answered. In a hook, handler or callback it
  // cannot wait: the server ends in the background, and the services must outlive that.
  ~Server();

  uint16_t port() const;

  // The address as it was given, with the port that was bound.
  const std::string& address() const;

  // Those that it listens on, fastest first.
  const std::vector<Transport>& transports() const;

  // Its threads, in the order of `ServerOptions::cores`.
  std::span<const Core> cores() const;

  // Sets what darpc.v1.Health says of "package.Service", or of the whole server: OK for serving,
  // or the reason why not. No service is healthier than its server. Calls are served either way.
  void SetHealth(absl::Status health, std::string_view service = {});

  // Needs darpc/statistics.h. It waits for no core, so it also tells of one that is stuck.
  v1::ServerStatistics statistics() const;

  // Stops accepting, tells clients to go elsewhere, and lets the calls and transfers in flight
  // finish. After `grace` it cancels the rest and closes their connections. Returns once the port
  // is free, without waiting for any call. A second call can shorten the grace.
  void Shutdown(std::optional<absl::Duration> grace = {});

  // Blocks until the server has been shut down and its last handler and hook have finished. False
  // if `timeout` passes first, and at once in a hook, handler or callback, which must not block.
  bool Wait(absl::Duration timeout = absl::InfiniteDuration());

 private:
  explicit Server(std::unique_ptr<internal::ServerImpl> impl);

  std::unique_ptr<internal::ServerImpl> impl_;
};

}  // namespace darpc
