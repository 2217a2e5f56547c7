// The server's side of connection set-up.

#include "src/base/errors.h"
#include "src/base/random.h"
#include "src/transport/common/preamble.h"
#include "src/transport/common/socket_listener.h"
#include "src/transport/shm/link.h"
#include "src/transport/shm/shm.h"
#include "src/transport/shm/socket.h"

namespace darpc::internal::shm {
namespace {

// Binds as an IP socket would: a wildcard and an address that it covers exclude each other.
absl::StatusOr<Fd> ListenExclusively(const SocketAddress& address, int backlog) {
  std::vector<SocketAddress> conflicts = WildcardsFor(address);
  if (address.is_wildcard()) {
    absl::StatusOr<std::vector<SocketAddress>> local = SocketAddress::OfInterfaces(address.port());
    DARPC_RETURN_IF_ERROR(local.status());
    local->push_back(*SocketAddress::FromLiteral("0.0.0.0", address.port()));
    for (const SocketAddress& covered : *local) {
      if (address.is_ipv6() || !covered.is_ipv6()) conflicts.push_back(covered);
    }
  }
  for (const SocketAddress& conflict : conflicts) {
    const absl::Status probe = ConnectTo(conflict).status();
    if (probe.ok() || absl::IsAborted(probe)) return absl::AlreadyExistsError("the port is in use");
  }
  return ListenOn(address, backlog);
}

class ShmSetUp final : public ClientSetUp {
 public:
  static std::unique_ptr<ClientSetUp> New(const ListenRequest& request, Fd socket) {
    return std::make_unique<ShmSetUp>(request, std::move(socket));
  }
  ShmSetUp(const ListenRequest& request, Fd socket)
      : request_(request), socket_(std::move(socket)) {}

  const Fd& socket() const override { return socket_; }
  std::optional<int> core() const override { return theirs_.core; }

  absl::StatusOr<Wait> Advance() override {
    const absl::StatusOr<std::optional<Packet>> packet = ReceivePacket(socket_);
    DARPC_RETURN_IF_ERROR(packet.status());
    const std::optional<Packet>& arrived = *packet;
    if (!arrived.has_value()) return Watch::For::kInput;
    const absl::StatusOr<Preamble> theirs = DecodePreamble(arrived->bytes);
    DARPC_RETURN_IF_ERROR(theirs.status());
    theirs_ = *theirs;
    return std::nullopt;
  }

  LinkOrError Admit(const std::shared_ptr<LoopInterface>& loop) override {
    const LinkOptions& options = request_.settings.link;
    const Preamble ours = PreambleOf(Transport::kShm, options);
    const Layout layout(theirs_, ours);
    const absl::StatusOr<Fd> memfd = CreateMemfd(layout);
    DARPC_RETURN_IF_ERROR(memfd.status());
    const SocketAddress& local = request_.address;
    const Peer peer = {local.is_wildcard() ? "127.0.0.1" : local.host(), 0, PeerPid(socket_)};
    auto link = ShmLink::Create(Negotiate(Transport::kShm, peer, options, theirs_), Side::kServer,
                                socket_, *memfd, layout, loop);
    DARPC_RETURN_IF_ERROR(link.status());
    DARPC_RETURN_IF_ERROR(SendPacket((*link)->socket(), EncodePreamble(ours), *memfd));
    return *std::move(link);
  }

  void Refuse(const absl::Status& why) override {
    SendPacket(socket_, EncodeRefusal(why)).IgnoreError();
  }

 private:
  const ListenRequest& request_;
  Fd socket_;
  Preamble theirs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listen(const ListenRequest& request) {
  const absl::StatusOr<bool> local = request.address.IsLocal();
  DARPC_RETURN_IF_ERROR(local.status());
  if (!*local) {
    return absl::FailedPreconditionError(
        Cat(request.address.host(), " is not an address of this host"));
  }
  // Linux's own range for free ports. If this one is taken, the caller asks again.
  const SocketAddress address = request.address.port() == 0
                                    ? request.address.WithPort(RandomBetween(32768, 60999))
                                    : request.address;
  absl::StatusOr<Fd> socket = ListenExclusively(address, request.settings.backlog);
  DARPC_RETURN_IF_ERROR(socket.status());
  return SocketListener::Start({address, request.settings}, *std::move(socket), ShmSetUp::New);
}

}  // namespace darpc::internal::shm
