// The server's side of connection set-up.

#include "src/base/errors.h"
#include "src/base/random.h"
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

class ShmListener final : public SocketListener {
 public:
  ShmListener(const ListenRequest& request, Fd socket)
      : SocketListener(Transport::kShm, request, std::move(socket)) {}

 private:
  absl::StatusOr<bool> Receive(const Fd& socket, std::vector<std::byte>& preamble) override {
    absl::StatusOr<std::optional<Packet>> packet = ReceivePacket(socket);
    DARPC_RETURN_IF_ERROR(packet.status());
    if (packet->has_value()) preamble = std::move((*packet)->bytes);
    return packet->has_value();
  }

  LinkOrError Admit(Fd& socket, const Preamble& theirs, const Preamble& ours,
                    const std::shared_ptr<LoopInterface>& loop) override {
    const Layout layout(theirs, ours);
    const absl::StatusOr<Fd> memfd = CreateMemfd(layout);
    DARPC_RETURN_IF_ERROR(memfd.status());
    const SocketAddress& local = request().address;
    const Peer peer = {local.is_wildcard() ? "127.0.0.1" : local.host(), 0, PeerPid(socket)};
    auto link = ShmLink::Create(Negotiate(Transport::kShm, peer, request().settings.link, theirs),
                                Side::kServer, socket, *memfd, layout, loop);
    DARPC_RETURN_IF_ERROR(link.status());
    DARPC_RETURN_IF_ERROR(SendPacket((*link)->socket(), EncodePreamble(ours), *memfd));
    return *std::move(link);
  }

  void Refuse(Fd socket, std::vector<std::byte> refusal) override {
    SendPacket(socket, refusal).IgnoreError();
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listen(ListenRequest request) {
  const absl::StatusOr<bool> local = request.address.IsLocal();
  DARPC_RETURN_IF_ERROR(local.status());
  if (!*local) {
    return absl::FailedPreconditionError(
        Cat(request.address.host(), " is not an address of this host"));
  }
  // Linux's own range for free ports. If this one is taken, the caller asks again.
  if (request.address.port() == 0) {
    request.address = request.address.WithPort(RandomBetween(32768, 60999));
  }
  absl::StatusOr<Fd> socket = ListenExclusively(request.address, request.settings.backlog);
  DARPC_RETURN_IF_ERROR(socket.status());
  auto listener = std::make_unique<ShmListener>(request, *std::move(socket));
  DARPC_RETURN_IF_ERROR(listener->Start());
  return listener;
}

}  // namespace darpc::internal::shm
