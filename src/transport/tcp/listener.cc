// The server's side of connection set-up.

#include "src/base/errors.h"
#include "src/transport/common/socket_listener.h"
#include "src/transport/tcp/hang_up.h"
#include "src/transport/tcp/link.h"
#include "src/transport/tcp/socket.h"
#include "src/transport/tcp/tcp.h"

namespace darpc::internal::tcp {
namespace {

class TcpListener final : public SocketListener {
 public:
  TcpListener(const ListenRequest& request, Fd socket)
      : SocketListener(Transport::kTcp, request, std::move(socket)) {}

 private:
  absl::StatusOr<bool> Receive(const Fd& socket, std::vector<std::byte>& preamble) override {
    return ReceivePreamble(socket, preamble);
  }

  LinkOrError Admit(Fd& socket, const Preamble& theirs, const Preamble& ours,
                    const std::shared_ptr<LoopInterface>& loop) override {
    const absl::StatusOr<SocketAddress> peer = PeerAddress(socket);
    DARPC_RETURN_IF_ERROR(peer.status());
    absl::StatusOr<std::shared_ptr<TcpCluster>> cluster = SocketClusterFor<TcpCluster>(loop);
    DARPC_RETURN_IF_ERROR(cluster.status());
    DARPC_RETURN_IF_ERROR(SendPreamble(socket, EncodePreamble(ours)));
    return TcpLink::WithHangUpWatch(std::make_unique<TcpLink>(
        Negotiate(Transport::kTcp, {peer->host(), peer->port()}, request().settings.link, theirs),
        ours.receive_slots, std::move(socket), *std::move(cluster)));
  }

  void Refuse(Fd socket, std::vector<std::byte> refusal) override {
    HangUp(std::move(socket), std::move(refusal));
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listen(ListenRequest request) {
  absl::StatusOr<Fd> socket = ListenOn(request.address, request.settings.backlog);
  DARPC_RETURN_IF_ERROR(socket.status());
  const absl::StatusOr<SocketAddress> bound = LocalAddress(*socket);
  DARPC_RETURN_IF_ERROR(bound.status());
  request.address = *bound;
  auto listener = std::make_unique<TcpListener>(request, *std::move(socket));
  DARPC_RETURN_IF_ERROR(listener->Start());
  return listener;
}

}  // namespace darpc::internal::tcp
