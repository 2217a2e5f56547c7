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
#include "darpc/tls.h"
#include "darpc/transport.h"

namespace darpc {

// Each hook is optional and runs on the connection's core, so on a server with several threads it
// may run for several connections at once. Like a handler, it must not block.
struct ServerHooks {
  // Decides whether to accept a new connection. An error rejects the connection, and is sent to the
  // client. The hook may also choose the connection's core.
  std::function<absl::Status(Connection& connection)> accept = {};

  // Runs once for each accepted connection, before its first handler.
  std::function<void(Connection& connection)> open = {};

  // Runs once for each opened connection, after its last handler has answered.
  std::function<void(Connection& connection, const absl::Status& reason)> close = {};
};

struct ServerOptions {
  // One thread is pinned to each of these CPUs, which must be in the process's affinity mask.
  std::vector<int> cores = {};

  // If `cores` is empty, the server starts this many unpinned threads. 1 to 1,024.
  int threads = 1;

  ServerHooks hooks = {};
  PollOptions poll = {};
  LinkOptions link = {};

  // A client may have at most this many calls in flight on one connection. 1 to 65,536.
  int queue_depth = 256;

  // At most this many calls of a connection may await a deferred answer or room to send it, even if
  // the client has given them up. Further calls get RESOURCE_EXHAUSTED. 1 to 1,048,576.
  int max_unfinished_calls = 1024;

  // Connections beyond this many are rejected with RESOURCE_EXHAUSTED. 1 to 1,048,576.
  int max_connections = 16384;

  // This many connection requests may wait in the kernel. 1 to 65,535.
  int backlog = 4096;

  // A new connection must greet the server within this time. 1 ms to 1 h.
  absl::Duration handshake_timeout = absl::Seconds(5);

  // The server checks this often that the host of an idle client is still there. 1 ms to 1 h.
  absl::Duration probe_interval = absl::Seconds(5);

  // A handler that keeps its core for this long is named in the log. 1 ms to 1 h.
  absl::Duration stall_warning = absl::Seconds(1);

  // The destructor and a plain `Shutdown()` give calls this long to finish. 0 or more.
  absl::Duration shutdown_grace = absl::Seconds(5);

  // The server listens only on these transports. An empty list allows all, or only tcp under TLS.
  std::vector<Transport> transports = {};

  // This limits the size of a serialised message in either direction. If client and server differ,
  // the smaller value is used. 1 to 2,147,483,647.
  int max_message_size = 64 << 20;

  // This bounds the large messages that one connection holds. Once its unanswered requests, or its
  // unread streamed messages, reach this many bytes, more of that kind get RESOURCE_EXHAUSTED. Once
  // its unsent replies do, new calls wait to start, and at four times as many bytes a deferred
  // reply fails. 1 or more.
  int64_t max_unfinished_bytes = 256 << 20;

  // A connection may have this many streaming calls, and further ones get RESOURCE_EXHAUSTED. They
  // count neither in `queue_depth` nor in `max_unfinished_calls`. 1 to 65,536.
  int max_streams = 1024;

  // A client must prove one of these keys before any hook or handler sees it, or it gets
  // UNAUTHENTICATED. If the list is empty, every client without a key is accepted. At most 64, each
  // with its own name.
  std::vector<Key> keys = {};

  // At most this many connections on one core may be waiting to prove a key. They do not count in
  // `max_connections`. One more closes the oldest, whose client tries again, so silent connections
  // cannot lock clients out. 1 to 65,536.
  int max_unproven_connections = 1024;

  std::vector<ServerInterceptor> interceptors = {};

  // The server reports this health until the first `SetHealth`.
  absl::Status health = {};

  // If true, the server offers darpc.v1.Reflection, which describes its services and messages.
  bool reflection = true;

  // If true, the server counts and times each method's calls, and offers darpc.v1.Statistics.
  bool statistics = true;

  // While a handler blocks its core, the core's other calls wait. If it blocks for this long, they
  // fail, and the core takes no connections until the handler returns. 1 ms or more.
  absl::Duration stuck_timeout = absl::Seconds(60);

  // This bounds the bytes of requests, replies and streamed messages that all connections hold
  // together. Near it, clients are held back, and at it they get RESOURCE_EXHAUSTED. If it is
  // unset, it is a quarter of `MemoryLimit()`. 1 MiB or more.
  std::optional<int64_t> memory_budget = {};

  // If true, the tcp listener also takes gRPC clients, and the server offers gRPC's own health and
  // reflection services.
  bool grpc = true;

  // If this is set, the tcp listener takes only TLS connections.
  std::optional<ServerTls> tls = {};

  // A gRPC client cannot prove a key. If the server has keys or tokens, such a client needs a
  // trusted certificate, or one of these secrets as the bearer token of each call. They require
  // `tls`, and must differ from the keys. At most 64, each with its own name.
  std::vector<Key> tokens = {};

  // If this is set to "HOST:PORT", the server offers grpc.health.v1 there and nothing else. That
  // port has no TLS, asks for no token and runs no hook, so that probes can use it.
  std::string health_address = {};
};

namespace v1 {
class ServerStatistics;
}

namespace internal {
class ServerImpl;
}

// A running server and its threads. It is move-only, and any thread may call its methods.
class Server {
 public:
  // Listens on `address`, which is "HOST:PORT" after "rdma://", "shm://", "tcp://" or, for gRPC
  // alone, "grpc://". Without a scheme, it listens on every transport that can serve the address.
  // Port 0 asks for a free port. The services must outlive the Server.
  static absl::StatusOr<Server> Start(std::string_view address,
                                      const std::vector<Service*>& services,
                                      ServerOptions options = {});

  Server(Server&& other) noexcept;
  Server& operator=(Server&& other) noexcept;

  // Shuts down, and waits until every handler has answered. In a hook, handler or callback it
  // cannot wait: the server ends in the background, and the services must outlive that.
  ~Server();

  uint16_t port() const;

  // Returns the address as it was given, with the port that was bound.
  const std::string& address() const;

  // Returns the address of `ServerOptions::health_address` for a channel, or an empty string.
  std::string health_address() const;

  // Returns the transports that the server listens on, fastest first.
  const std::vector<Transport>& transports() const;

  // Returns the server's threads, in the order of `ServerOptions::cores`.
  std::span<const Core> cores() const;

  // Sets what the health services report for "package.Service", or for the whole server if
  // `service` is empty. OK means serving, and an error gives the reason why not. An unhealthy
  // server makes all its services unhealthy. Calls are served either way.
  void SetHealth(absl::Status health, std::string_view service = {});

  // The caller must include darpc/statistics.h. This works even while a core is stuck.
  v1::ServerStatistics statistics() const;

  // Stops accepting, tells clients to go elsewhere, and lets the calls and transfers in flight
  // finish. After `grace` it cancels the rest and closes their connections. Returns once the port
  // is free, without waiting for any call. A second call can shorten the grace.
  void Shutdown(std::optional<absl::Duration> grace = {});

  // Blocks until the server has been shut down and its last handler and hook have finished. Returns
  // false if `timeout` passes first. In a hook, handler or callback it does not wait.
  bool Wait(absl::Duration timeout = absl::InfiniteDuration());

 private:
  explicit Server(std::unique_ptr<internal::ServerImpl> impl);

  std::unique_ptr<internal::ServerImpl> impl_;
};

}  // namespace darpc
