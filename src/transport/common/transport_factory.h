// The interfaces through which a transport makes Links. All of them run on the manager thread.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "darpc/options.h"
#include "src/base/socket_address.h"
#include "src/transport/common/cluster.h"
#include "src/transport/common/link.h"
#include "src/transport/common/tls_context.h"

namespace darpc::internal {

using LinkOrError = absl::StatusOr<std::unique_ptr<Link>>;

// The part of a server that its Listeners call.
class Acceptor {
 public:
  // Picks a Loop for a new connection (the Loop of `core`, if the client names one), and gives it
  // the Link that `make_link` builds. On an error, the Listener tells the client.
  virtual absl::Status Accept(
      std::optional<int> core,
      absl::FunctionRef<LinkOrError(const std::shared_ptr<LoopInterface>&)> make_link) = 0;

  // A listener could not take a connection from the kernel, and will try again.
  virtual void OnAcceptFailed(const absl::Status& why) = 0;

 protected:
  ~Acceptor() = default;
};

struct ListenSettings {
  LinkOptions link;
  int backlog;
  absl::Duration handshake_timeout;
  Acceptor* acceptor;  // It must outlive the Listener.

  // These apply only to tcp.
  Protocols protocols = {};
  std::shared_ptr<TlsContext> tls = {};
};

struct ListenRequest {
  SocketAddress address;
  ListenSettings settings;
};

// Accepts connections until it is destroyed. The accepted connections outlive it.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual uint16_t port() const = 0;

  // Says whether the device may take the TCP connections to this port, unknown to the kernel.
  virtual bool may_take_tcp_port() const { return false; }
};

struct ConnectRequest {
  SocketAddress address;
  LinkOptions link;
  std::optional<int> core;  // The preamble asks for this core of the server.
  std::shared_ptr<LoopInterface> loop;

  // This is called at most once, and must not destroy the Connector.
  absl::AnyInvocable<void(LinkOrError)> done;

  // These apply only to tcp. The server's certificate must be for `host`.
  Protocol protocol = Protocol::kDarpc;
  std::shared_ptr<TlsContext> tls = {};
  std::string host = {};

  std::optional<SocketAddress> source = {};  // It does not apply to shm.
};

// One attempt to connect. It has no deadline of its own; destroying it cancels the attempt.
class Connector {
 public:
  virtual ~Connector() = default;
};

struct TransportFactory {
  Transport transport;

  // Fails with ALREADY_EXISTS if the port is taken, and with FAILED_PRECONDITION if this transport
  // cannot serve the address at all.
  absl::StatusOr<std::unique_ptr<Listener>> (*listen)(const ListenRequest& request);

  absl::StatusOr<std::unique_ptr<Connector>> (*connect)(ConnectRequest request);
};

}  // namespace darpc::internal
