// How a transport makes Links. Everything here runs on the manager's thread.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "darpc/options.h"
#include "src/base/socket_address.h"
#include "src/transport/common/cluster.h"
#include "src/transport/common/link.h"

namespace darpc::internal {

using LinkOrError = absl::StatusOr<std::unique_ptr<Link>>;

// A server, as its listeners see it.
class Acceptor {
 public:
  // Picks a Loop for a new connection, that of `core` if the client names one, has `make_link`
  // build the Link for it, and hands that over. On an error, the listener tells the client.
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
  Acceptor* acceptor;  // Outlives the Listener.
};

struct ListenRequest {
  SocketAddress address;
  ListenSettings settings;
};

// Accepts connections until it is destroyed, which leaves the accepted ones alone.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual uint16_t port() const = 0;
};

struct ConnectRequest {
  SocketAddress address;
  LinkOptions link;
  std::optional<int> core;  // Of the server, for the preamble.
  std::shared_ptr<LoopInterface> loop;

  // Called at most once. It must not destroy the Connector.
  absl::AnyInvocable<void(LinkOrError)> done;
};

// One try to connect. It has no deadline of its own; destroying it gives up.
class Connector {
 public:
  virtual ~Connector() = default;
};

struct TransportFactory {
  Transport transport;

  // Gives ALREADY_EXISTS if the port is taken, and FAILED_PRECONDITION if this transport cannot
  // serve the address at all.
  absl::StatusOr<std::unique_ptr<Listener>> (*listen)(ListenRequest request);

  absl::StatusOr<std::unique_ptr<Connector>> (*connect)(ConnectRequest request);
};

}  // namespace darpc::internal
