#include "src/transport/common/socket_listener.h"

#include <sys/socket.h>

#include <cerrno>

#include "src/base/errors.h"

namespace darpc::internal {
namespace {

constexpr absl::Duration kPauseAfterFailure = absl::Milliseconds(100);

}  // namespace

void SocketListener::AcceptOne() {
  Fd socket = Fd::Open(
      [&] { return accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
  if (!socket) {
    if (errno != EAGAIN && errno != ECONNABORTED) Pause(SystemError("accept failed", errno));
    return;
  }

  // Clients that stall must not keep others out.
  if (std::ssize(pending_) > request_.settings.backlog) pending_.pop_front();
  PendingClient& client = pending_.emplace_back(*this, std::move(socket));
  client.self = std::prev(pending_.end());
  ManagerThread::Get().SetTimer(client.deadline, request_.settings.handshake_timeout);
  if (!client.input.Start(client.socket.get(), Watch::For::kInput).ok()) {
    return pending_.pop_back();
  }
  OnReadable(client);
}

// Without a pause this would spin, since the socket stays readable while descriptors are short.
void SocketListener::Pause(const absl::Status& why) {
  request_.settings.acceptor->OnAcceptFailed(why);
  incoming_.Stop();
  ManagerThread::Get().SetTimer(resume_, kPauseAfterFailure);
}

void SocketListener::Resume() {
  if (const absl::Status status = Start(); !status.ok()) Pause(status);
}

void SocketListener::OnReadable(PendingClient& client) {
  const absl::StatusOr<bool> whole = Receive(client.socket, client.preamble);
  if (whole.ok() && !*whole) return;
  client.input.Stop();
  if (whole.ok()) {
    const absl::Status status = AcceptClient(client);
    if (!status.ok()) Refuse(std::move(client.socket), EncodeRefusal(status));
  }
  pending_.erase(client.self);
}

absl::Status SocketListener::AcceptClient(PendingClient& client) {
  const absl::StatusOr<Preamble> theirs = DecodePreamble(client.preamble);
  DARPC_RETURN_IF_ERROR(theirs.status());
  const ListenSettings& settings = request_.settings;
  const Preamble ours = PreambleOf(transport_, settings.link);
  return settings.acceptor->Accept(theirs->core, [&](const std::shared_ptr<LoopInterface>& loop) {
    return Admit(client.socket, *theirs, ours, loop);
  });
}

}  // namespace darpc::internal
