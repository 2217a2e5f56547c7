// The client's side of connection set-up.

#include "src/base/errors.h"
#include "src/transport/shm/link.h"
#include "src/transport/shm/shm.h"
#include "src/transport/shm/socket.h"

namespace darpc::internal::shm {
namespace {

// A Unix socket cannot be waited on for room in the backlog.
constexpr absl::Duration kPauseForBacklog = absl::Milliseconds(2);

absl::StatusOr<Fd> ConnectToExactOrWildcard(const SocketAddress& address) {
  absl::StatusOr<Fd> socket = ConnectTo(address);
  for (const SocketAddress& wildcard : WildcardsFor(address)) {
    if (absl::IsNotFound(socket.status())) socket = ConnectTo(wildcard);
  }
  if (!absl::IsNotFound(socket.status())) return socket;
  return ConnectError(ConnectFailure::kNobodyListening, MessageOf(socket.status()));
}

class ShmConnector final : public Connector {
 public:
  explicit ShmConnector(ConnectRequest request)
      : request_(std::move(request)),
        ours_(PreambleOf(Transport::kShm, request_.link, request_.core)) {}

  absl::Status Start() {
    absl::StatusOr<Fd> socket = ConnectToExactOrWildcard(request_.address);
    if (absl::IsAborted(socket.status())) {
      ManagerThread::Get().SetTimer(retry_, kPauseForBacklog);
      return absl::OkStatus();
    }
    DARPC_RETURN_IF_ERROR(socket.status());
    socket_ = *std::move(socket);
    DARPC_RETURN_IF_ERROR(SendPacket(socket_, EncodePreamble(ours_)));
    return input_.Start(socket_.get(), Watch::For::kInput);
  }

 private:
  void Retry() {
    if (const absl::Status status = Start(); !status.ok()) request_.done(status);
  }

  void OnReadable() {
    const absl::StatusOr<std::optional<Packet>> packet = ReceivePacket(socket_);
    if (packet.ok() && !packet->has_value()) return;
    input_.Stop();
    request_.done(packet.ok() ? MakeLink(**packet) : packet.status());
  }

  LinkOrError MakeLink(const Packet& answer) {
    const absl::StatusOr<Preamble> theirs = DecodePreamble(answer.bytes);
    DARPC_RETURN_IF_ERROR(theirs.status());
    const Peer peer = {request_.address.host(), request_.address.port(), PeerPid(socket_)};
    return ShmLink::Create(Negotiate(Transport::kShm, peer, request_.link, *theirs), Side::kClient,
                           socket_, answer.attached, Layout(ours_, *theirs), request_.loop);
  }

  ConnectRequest request_;
  const Preamble ours_;
  Fd socket_;
  Watch input_{[this] { OnReadable(); }};
  Timer retry_{[this] { Retry(); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connector>> Connect(ConnectRequest request) {
  const absl::StatusOr<bool> local = request.address.IsLocal();
  DARPC_RETURN_IF_ERROR(local.status());
  if (!*local) {
    return ConnectError(ConnectFailure::kNoRoute,
                        Cat("no route: ", request.address.host(), " is not on this host"));
  }
  auto connector = std::make_unique<ShmConnector>(std::move(request));
  DARPC_RETURN_IF_ERROR(connector->Start());
  return connector;
}

}  // namespace darpc::internal::shm
