// The server's side of connection set-up. A client's first byte tells TLS from plain gRPC and from
// darpc's protocol. Under TLS, ALPN tells the protocols apart.

#include "src/base/errors.h"
#include "src/transport/common/preamble.h"
#include "src/transport/common/socket_listener.h"
#include "src/transport/tcp/lingering_close.h"
#include "src/transport/tcp/link.h"
#include "src/transport/tcp/socket.h"
#include "src/transport/tcp/tcp.h"

namespace darpc::internal::tcp {
namespace {

constexpr std::byte kStartOfTls{0x16};
constexpr std::byte kStartOfHttp2{'P'};

// Returns HTTP/2's frames for a refusal: empty settings, which must come first, and a go-away.
std::vector<std::byte> EncodeGrpcRefusal(const absl::Status& why) {
  using std::string_view_literals::operator""sv;
  constexpr char kRefusedStream = 7;
  constexpr char kInadequateSecurity = 12;
  const std::string_view text = Truncated(MessageOf(why), 200);
  std::string frames(
      "\0\0\0\4\0\0\0\0\0"
      "\0\0"sv);
  frames += static_cast<char>(8 + text.size());
  frames +=
      "\7\0\0\0\0\0"
      "\0\0\0\0"
      "\0\0\0"sv;
  frames += absl::IsUnauthenticated(why) ? kInadequateSecurity : kRefusedStream;
  frames += text;
  const Bytes bytes = AsBytes(frames);
  return {bytes.begin(), bytes.end()};
}

class TcpSetUp final : public ClientSetUp {
 public:
  static std::unique_ptr<ClientSetUp> New(const ListenRequest& request, Fd socket) {
    return std::make_unique<TcpSetUp>(request.settings, std::move(socket));
  }
  TcpSetUp(const ListenSettings& settings, Fd socket)
      : settings_(settings), socket_{std::move(socket)} {}

  const Fd& socket() const override { return socket_.fd; }
  std::optional<int> core() const override { return theirs_.core; }

  absl::StatusOr<Wait> Advance() override {
    if (protocol_.has_value()) return ReadPreamble();
    return socket_.tls != nullptr ? ShakeHands() : LookAtFirstByte();
  }

  LinkOrError Admit(const std::shared_ptr<LoopInterface>& loop) override {
    const absl::StatusOr<SocketAddress> address = PeerAddress(socket_.fd);
    DARPC_RETURN_IF_ERROR(address.status());
    const Peer peer = {address->host(), address->port()};
    if (protocol_ == Protocol::kGrpc) return TcpLink::CreateForGrpc(peer, socket_, loop);
    // A Cluster that cannot be made must lead to a refusal, which replaces the preamble.
    const absl::StatusOr<std::shared_ptr<TcpCluster>> cluster = SocketClusterFor<TcpCluster>(loop);
    DARPC_RETURN_IF_ERROR(cluster.status());
    const Preamble ours = PreambleOf(Transport::kTcp, settings_.link);
    DARPC_RETURN_IF_ERROR(socket_.SendPreamble(EncodePreamble(ours)));
    return TcpLink::Create(Negotiate(Transport::kTcp, peer, settings_.link, theirs_),
                           ours.receive_slots, socket_, loop);
  }

  void Refuse(const absl::Status& why) override {
    // After a failed handshake, OpenSSL has sent an alert.
    if (socket_.tls != nullptr && !protocol_.has_value())
      return HangUp({std::move(socket_.fd)}, {});
    HangUp(std::move(socket_),
           protocol_ == Protocol::kGrpc ? EncodeGrpcRefusal(why) : EncodeRefusal(why));
  }

 private:
  absl::StatusOr<Wait> LookAtFirstByte() {
    const absl::StatusOr<std::optional<std::byte>> first = PeekFirstByte(socket_.fd);
    DARPC_RETURN_IF_ERROR(first.status());
    if (!first->has_value()) return Watch::For::kInput;
    if (settings_.tls != nullptr && *first == kStartOfTls) {
      absl::StatusOr<std::unique_ptr<TlsSession>> tls =
          TlsSession::Create(settings_.tls->NewServerConnection(settings_.protocols));
      DARPC_RETURN_IF_ERROR(tls.status());
      socket_.tls = *std::move(tls);
      return ShakeHands();
    }
    return Begin(*first == kStartOfHttp2 ? Protocol::kGrpc : Protocol::kDarpc);
  }

  absl::StatusOr<Wait> ShakeHands() {
    absl::StatusOr<Wait> wait = socket_.tls->Handshake(socket_.fd);
    if (wait.ok() && !wait->has_value()) return Begin(socket_.tls->protocol());
    if (absl::IsUnauthenticated(wait.status())) settings_.acceptor->OnAcceptFailed(wait.status());
    return wait;
  }

  absl::StatusOr<Wait> Begin(Protocol protocol) {
    protocol_ = protocol;
    if (settings_.tls != nullptr && socket_.tls == nullptr) {
      return absl::UnauthenticatedError(
          "it requires TLS, and the client uses none; set ChannelOptions::tls or --tls");
    }
    if (protocol == Protocol::kGrpc) {
      if (!settings_.protocols.grpc) return absl::UnavailableError("gRPC is switched off");
      return std::nullopt;
    }
    if (!settings_.protocols.darpc)
      return absl::UnavailableError("it takes only gRPC; use grpc://");
    return ReadPreamble();
  }

  absl::StatusOr<Wait> ReadPreamble() {
    const absl::StatusOr<bool> whole = socket_.ReceivePreamble(preamble_);
    DARPC_RETURN_IF_ERROR(whole.status());
    if (!*whole) return Watch::For::kInput;
    const absl::StatusOr<Preamble> theirs = DecodePreamble(preamble_);
    DARPC_RETURN_IF_ERROR(theirs.status());
    theirs_ = *theirs;
    return std::nullopt;
  }

  const ListenSettings& settings_;
  StreamSocket socket_;
  std::optional<Protocol> protocol_;
  std::vector<std::byte> preamble_;
  Preamble theirs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listen(const ListenRequest& request) {
  absl::StatusOr<Fd> socket = ListenOn(request.address, request.settings.backlog);
  DARPC_RETURN_IF_ERROR(socket.status());
  const absl::StatusOr<SocketAddress> bound = LocalAddress(*socket);
  DARPC_RETURN_IF_ERROR(bound.status());
  return SocketListener::Start({*bound, request.settings}, *std::move(socket), TcpSetUp::New);
}

}  // namespace darpc::internal::tcp
