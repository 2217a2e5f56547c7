// The client's side of connection set-up: connect, shake hands if there is TLS, and then, unless
// the protocol is gRPC, send the preamble and await the server's.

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
      : request_(std::move(request)), socket_{std::move(socket)} {}

  absl::Status Start() { return Await(Watch::For::kOutput, &TcpConnector::OnConnected); }

 private:
  using Step = absl::Status (TcpConnector::*)();

  absl::Status Await(Watch::For event, Step then) {
    next_ = then;
    return ready_.Start(socket_.fd.get(), event);
  }

  void OnReady() {
    ready_.Stop();
    if (const absl::Status status = (this->*next_)(); !status.ok()) request_.done(status);
  }

  absl::Status OnConnected() {
    DARPC_RETURN_IF_ERROR(FinishConnecting(socket_.fd, request_.address));
    if (request_.tls == nullptr) return BeginProtocol();
    absl::StatusOr<std::unique_ptr<TlsSession>> tls =
        TlsSession::Create(request_.tls->NewClientConnection(request_.host, request_.protocol));
    DARPC_RETURN_IF_ERROR(tls.status());
    socket_.tls = *std::move(tls);
    return ShakeHands();
  }

  absl::Status ShakeHands() {
    const absl::StatusOr<std::optional<Watch::For>> wait = socket_.tls->Handshake(socket_.fd);
    DARPC_RETURN_IF_ERROR(wait.status());
    if (wait->has_value()) return Await(**wait, &TcpConnector::ShakeHands);
    if (socket_.tls->protocol() == request_.protocol) return BeginProtocol();
    return WithCause(ConnectFailure::kVersionMismatch,
                     absl::FailedPreconditionError("the server does not offer HTTP/2 by ALPN"));
  }

  absl::Status BeginProtocol() {
    if (request_.protocol == Protocol::kGrpc) {
      request_.done(TcpLink::CreateForGrpc(peer(), socket_, request_.loop));
      return absl::OkStatus();
    }
    const Preamble ours = PreambleOf(Transport::kTcp, request_.link, request_.core);
    DARPC_RETURN_IF_ERROR(socket_.SendPreamble(EncodePreamble(ours)));
    return Await(Watch::For::kInput, &TcpConnector::ReadAnswer);
  }

  absl::Status ReadAnswer() {
    const absl::StatusOr<bool> whole = socket_.ReceivePreamble(answer_);
    DARPC_RETURN_IF_ERROR(whole.status());
    if (!*whole) return Await(Watch::For::kInput, &TcpConnector::ReadAnswer);
    const absl::StatusOr<Preamble> theirs = DecodePreamble(answer_);
    DARPC_RETURN_IF_ERROR(theirs.status());
    request_.done(TcpLink::Create(Negotiate(Transport::kTcp, peer(), request_.link, *theirs),
                                  request_.link.receive_queue_depth, socket_, request_.loop));
    return absl::OkStatus();
  }

  Peer peer() const { return {request_.address.host(), request_.address.port()}; }

  ConnectRequest request_;
  StreamSocket socket_;
  std::vector<std::byte> answer_;
  Step next_ = nullptr;
  Watch ready_{[this] { OnReady(); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connector>> Connect(ConnectRequest request) {
  absl::StatusOr<Fd> socket = StartConnecting(request.address, request.source);
  DARPC_RETURN_IF_ERROR(socket.status());
  auto connector = std::make_unique<TcpConnector>(std::move(request), *std::move(socket));
  DARPC_RETURN_IF_ERROR(connector->Start());
  return connector;
}

}  // namespace darpc::internal::tcp
