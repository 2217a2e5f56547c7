#include "src/transport/common/socket_listener.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

#include "src/base/errors.h"

namespace darpc::internal {
namespace {

constexpr absl::Duration kPauseAfterFailure = absl::Milliseconds(100);
constexpr absl::Duration kPauseWhenFull = absl::Milliseconds(2);

// A client counts as stalled once it has used this part of the handshake timeout.
constexpr int kStalledAfterOneIn = 5;

bool HasHungUp(const Fd& socket) {
  pollfd hang_up = {.fd = socket.get(), .events = POLLRDHUP, .revents = 0};
  return poll(&hang_up, 1, 0) > 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> SocketListener::Start(const ListenRequest& request,
                                                                Fd socket,
                                                                SetUpFactory new_set_up) {
  std::unique_ptr<SocketListener> listener(
      new SocketListener(request, std::move(socket), new_set_up));
  DARPC_RETURN_IF_ERROR(listener->WatchForClients());
  return listener;
}

// Clients that stall must not keep others out, but in a storm many are merely slow.
bool SocketListener::MakeRoom() {
  if (std::ssize(pending_) <= request_.settings.backlog) return true;
  const absl::Duration timeout = request_.settings.handshake_timeout;
  const absl::Duration left =
      absl::FromChrono(pending_.front().deadline.when() - SystemClock().Now());
  if (timeout - left < timeout / kStalledAfterOneIn) return false;
  pending_.pop_front();
  return true;
}

void SocketListener::AcceptOne() {
  if (!MakeRoom()) return Pause(kPauseWhenFull);
  Fd socket = Fd::Open(
      [&] { return accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
  if (!socket) {
    if (errno != EAGAIN && errno != ECONNABORTED) OnFailure(SystemError("accept failed", errno));
    return;
  }

  PendingClient& client = pending_.emplace_back(*this, std::move(socket));
  client.self = std::prev(pending_.end());
  ManagerThread::Get().SetTimer(client.deadline, request_.settings.handshake_timeout);
  Advance(client);
}

// Without a pause this would spin, since the socket stays readable while descriptors are short.
void SocketListener::OnFailure(const absl::Status& why) {
  request_.settings.acceptor->OnAcceptFailed(why);
  Pause(kPauseAfterFailure);
}

void SocketListener::Pause(absl::Duration time) {
  incoming_.Stop();
  ManagerThread::Get().SetTimer(resume_, time);
}

void SocketListener::Resume() {
  if (const absl::Status status = WatchForClients(); !status.ok()) OnFailure(status);
}

void SocketListener::Advance(PendingClient& client) {
  client.ready.Stop();
  ClientSetUp& set_up = *client.set_up;
  const absl::StatusOr<ClientSetUp::Wait> wait = set_up.Advance();
  absl::Status status = wait.status();
  if (status.ok() && wait->has_value()) {
    status = client.ready.Start(set_up.socket().get(), **wait);
    if (status.ok()) return;
  } else if (status.ok()) {
    status = AcceptClient(set_up);
  }
  if (!status.ok()) set_up.Refuse(status);
  pending_.erase(client.self);
}

absl::Status SocketListener::AcceptClient(ClientSetUp& set_up) const {
  if (HasHungUp(set_up.socket())) return absl::OkStatus();  // It has given up waiting.
  return request_.settings.acceptor->Accept(
      set_up.core(),
      [&](const std::shared_ptr<LoopInterface>& loop) { return set_up.Admit(loop); });
}

}  // namespace darpc::internal
