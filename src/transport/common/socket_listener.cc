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
void SocketListener::Pause(const absl::Status& why) {
  request_.settings.acceptor->OnAcceptFailed(why);
  incoming_.Stop();
  Manager::Get().SetTimer(resume_, kPauseAfterFailure);
}

void SocketListener::Resume() {
  if (const absl::Status status = Start(); !status.ok()) Pause(status);
}

void SocketListener::Hear(Newcomer& newcomer) {
  const absl::StatusOr<bool> whole = Receive(newcomer.socket, newcomer.preamble);
  if (whole.ok() && !*whole) return;
  newcomer.input.Stop();
  if (whole.ok()) {
    const absl::Status verdict = Judge(newcomer);
    if (!verdict.ok()) Refuse(std::move(newcomer.socket), EncodeRefusal(verdict));
  }
  newcomers_.erase(newcomer.self);
}

absl::Status SocketListener::Judge(Newcomer& newcomer) {
  const absl::StatusOr<Preamble> theirs = DecodePreamble(newcomer.preamble);
  DARPC_RETURN_IF_ERROR(theirs.status());
  const ListenSettings& settings = request_.settings;
  const Preamble ours = PreambleOf(transport_, settings.link);
  return settings.acceptor->Accept(theirs->core, [&](const std::shared_ptr<Host>& host) {
    return Admit(newcomer.socket, *theirs, ours, host);
  });
}

}  // namespace darpc::internal
