// The server's side of connection set-up.

#include <sys/socket.h>

#include <cerrno>
#include <list>

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/random.h"
#include "src/transport/shm/link.h"
#include "src/transport/shm/shm.h"
#include "src/transport/shm/socket.h"

namespace darpc::internal::shm {
namespace {

constexpr absl::Duration kPauseAfterFailure = absl::Milliseconds(100);

// Binds as an IP socket would: a wildcard and an address that it covers exclude each other.
absl::StatusOr<Fd> ListenAlone(const SocketAddress& address, int backlog) {
  std::vector<SocketAddress> rivals = WildcardsFor(address);
  if (address.is_wildcard()) {
    absl::StatusOr<std::vector<SocketAddress>> local = SocketAddress::OfInterfaces(address.port());
    DARPC_RETURN_IF_ERROR(local.status());
    local->push_back(*SocketAddress::FromLiteral("0.0.0.0", address.port()));
    for (const SocketAddress& covered : *local) {
      if (address.is_ipv6() || !covered.is_ipv6()) rivals.push_back(covered);
    }
  }
  for (const SocketAddress& rival : rivals) {
    const absl::Status probe = ConnectTo(rival).status();
    if (probe.ok() || absl::IsAborted(probe)) return absl::AlreadyExistsError("the port is in use");
  }
  return ListenOn(address, backlog);
}

class ShmListener final : public Listener {
 public:
  ShmListener(const ListenRequest& request, Fd socket)
      : request_(request), socket_(std::move(socket)) {}

  absl::Status Start() { return incoming_.Start(socket_.get(), Watch::For::kInput); }

  uint16_t port() const override { return request_.address.port(); }

 private:
  // A client that has connected, and has yet to send its preamble.
  struct Newcomer {
    Newcomer(ShmListener& listener, Fd fd)
        : socket(std::move(fd)),
          input([this, &listener] { listener.Hear(*this); }),
          deadline([this, &listener] { listener.newcomers_.erase(self); }) {}

    Fd socket;
    Watch input;
    Timer deadline;
    std::list<Newcomer>::iterator self;
  };

  void AcceptOne() {
    Fd socket(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
      if (errno != EAGAIN && errno != ECONNABORTED) Pause(SystemError("cannot accept", errno));
      return;
    }
    failing_ = false;
    // Clients that stall must not keep others out.
    if (std::ssize(newcomers_) > request_.settings.backlog) newcomers_.pop_front();
    Newcomer& newcomer = newcomers_.emplace_back(*this, std::move(socket));
    newcomer.self = std::prev(newcomers_.end());
    Manager::Get().SetTimer(newcomer.deadline, request_.settings.handshake_timeout);
    if (!newcomer.input.Start(newcomer.socket.get(), Watch::For::kInput).ok()) {
      return newcomers_.pop_back();
    }
    Hear(newcomer);
  }

  // The socket stays readable while there is no descriptor to accept with.
  void Pause(const absl::Status& why) {
    if (!std::exchange(failing_, true)) Log(LogLevel::kWarning, Prefixed("shm", why).ToString());
    incoming_.Stop();
    Manager::Get().SetTimer(resume_, kPauseAfterFailure);
  }

  void Resume() {
    if (const absl::Status status = Start(); !status.ok()) Pause(status);
  }

  void Hear(Newcomer& newcomer) {
    const absl::StatusOr<std::optional<Packet>> packet = ReceivePacket(newcomer.socket);
    if (packet.ok() && !packet->has_value()) return;
    newcomer.input.Stop();
    if (packet.ok()) {
      const absl::Status status = Admit(newcomer.socket, (*packet)->bytes);
      if (!status.ok()) SendPacket(newcomer.socket, EncodeRefusal(status)).IgnoreError();
    }
    newcomers_.erase(newcomer.self);
  }

  absl::Status Admit(Fd& socket, Bytes preamble) {
    const absl::StatusOr<Preamble> theirs = DecodePreamble(preamble);
    DARPC_RETURN_IF_ERROR(theirs.status());
    const Preamble ours = {request_.settings.link.slot_size,
                           request_.settings.link.receive_queue_depth};
    const Layout layout(*theirs, ours);
    const SocketAddress& local = request_.address;
    const Peer peer = {local.is_wildcard() ? "127.0.0.1" : local.host(), 0, PeerPid(socket)};

    return request_.settings.acceptor->Accept(
        theirs->core, [&](const std::shared_ptr<Host>& host) -> LinkOrError {
          const absl::StatusOr<Fd> region = CreateRegion(layout);
          DARPC_RETURN_IF_ERROR(region.status());
          auto link = ShmLink::Create(Agree(Transport::kShm, peer, request_.settings.link, *theirs),
                                      Side::kServer, socket, *region, layout, host);
          DARPC_RETURN_IF_ERROR(link.status());
          DARPC_RETURN_IF_ERROR(SendPacket((*link)->socket(), EncodePreamble(ours), *region));
          return *std::move(link);
        });
  }

  const ListenRequest request_;
  const Fd socket_;
  Watch incoming_{[this] { AcceptOne(); }};
  Timer resume_{[this] { Resume(); }};
  bool failing_ = false;
  std::list<Newcomer> newcomers_;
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
  absl::StatusOr<Fd> socket = ListenAlone(request.address, request.settings.backlog);
  DARPC_RETURN_IF_ERROR(socket.status());
  auto listener = std::make_unique<ShmListener>(request, *std::move(socket));
  DARPC_RETURN_IF_ERROR(listener->Start());
  return listener;
}

}  // namespace darpc::internal::shm
