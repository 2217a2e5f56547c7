// The client's side of connection set-up: connect, send the preamble, await the server's.

#include "src/base/errors.h"
#include "src/base/manager_thread.h"
#include "src/transport/common/preamble.h"
#include "src/transport/tcp/link.h"
#include "src/transport/tcp/socket.h"
#include "src/transport/tcp/tcp.h"

namespace darpc::internal::tcp {
namespace {

class TcpConnector final : public Connector {
 public:
  TcpConnector(ConnectRequest request, Fd socket)
      : request_(std::move(request)), socket_(std::move(socket)) {}

  absl::Status Start() { return connected_.Start(socket_.get(), Watch::For::kOutput); }

 private:
  void OnConnected() {
    connected_.Stop();
    if (const absl::Status status = SendOwnPreamble(); !status.ok()) request_.done(status);
  }

  absl::Status SendOwnPreamble() {
    DARPC_RETURN_IF_ERROR(FinishConnecting(socket_, request_.address));
    const Preamble ours = PreambleOf(Transport::kTcp, request_.link, request_.core);
    DARPC_RETURN_IF_ERROR(SendPreamble(socket_, EncodePreamble(ours)));
    return input_.Start(socket_.get(), Watch::For::kInput);
  }

  void OnReadable() {
    const absl::StatusOr<bool> whole = ReceivePreamble(socket_, answer_);
    if (whole.ok() && !*whole) return;
    input_.Stop();
    request_.done(whole.ok() ? MakeLink() : whole.status());
  }

  LinkOrError MakeLink() {
    const absl::StatusOr<Preamble> theirs = DecodePreamble(answer_);
    DARPC_RETURN_IF_ERROR(theirs.status());
    absl::StatusOr<std::shared_ptr<TcpCluster>> cluster =
        SocketClusterFor<TcpCluster>(request_.loop);
    DARPC_RETURN_IF_ERROR(cluster.status());
    const Peer peer = {request_.address.host(), request_.address.port()};
    return TcpLink::WithHangUpWatch(std::make_unique<TcpLink>(
        Negotiate(Transport::kTcp, peer, request_.link, *theirs), request_.link.receive_queue_depth,
        std::move(socket_), *std::move(cluster)));
  }

  ConnectRequest request_;
  Fd socket_;
  std::vector<std::byte> answer_;
  Watch connected_{[this] { OnConnected(); }};
  Watch input_{[this] { OnReadable(); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connector>> Connect(ConnectRequest request) {
  absl::StatusOr<Fd> socket = StartConnecting(request.address);
  DARPC_RETURN_IF_ERROR(socket.status());
  auto connector = std::make_unique<TcpConnector>(std::move(request), *std::move(socket));
  DARPC_RETURN_IF_ERROR(connector->Start());
  return connector;
}

}  // namespace darpc::internal::tcp
