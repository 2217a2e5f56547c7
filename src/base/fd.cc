#include "src/base/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "src/base/errors.h"

namespace darpc::internal {

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

absl::StatusOr<Bell> Bell::Create() {
  Fd fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!fd) return SystemError("cannot create an eventfd", errno);
  return Bell(std::move(fd));
}

void Bell::Ring() const { eventfd_write(fd(), 1); }

void Bell::Clear() const {
  eventfd_t rings = 0;
  eventfd_read(fd(), &rings);
}

absl::StatusOr<Fd> CreateEpoll() {
  Fd fd(epoll_create1(EPOLL_CLOEXEC));
  if (!fd) return SystemError("cannot create an epoll descriptor", errno);
  return fd;
}

absl::Status WatchForInput(const Fd& epoll, int fd) {
  epoll_event event = {.events = EPOLLIN, .data = {}};
  if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event) == 0) return absl::OkStatus();
  return SystemError("cannot watch a descriptor", errno);
}

absl::Status SetNonBlocking(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) != 0) {
    return SystemError("cannot make a descriptor non-blocking", errno);
  }
  return absl::OkStatus();
}

void SleepOn(const Bell& bell, int other, TimePoint deadline) {
  std::array<pollfd, 2> fds = {{{bell.fd(), POLLIN, 0}, {other, POLLIN, 0}}};
  timespec timeout = {};
  if (deadline != kNever) {
    const TimePoint now = SystemClock().Now();
    if (deadline > now) timeout = absl::ToTimespec(absl::FromChrono(deadline - now));
  }
  ppoll(fds.data(), fds.size(), deadline != kNever ? &timeout : nullptr, nullptr);
  if (fds[0].revents != 0) bell.Clear();
}

}  // namespace darpc::internal
