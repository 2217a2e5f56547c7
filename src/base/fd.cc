#include "src/base/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/container/inlined_vector.h"
#include "src/base/errors.h"

namespace darpc::internal {

void ReserveStandardStreams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) >= 0) continue;
    const int placeholder = open("/dev/null", O_PATH | O_CLOEXEC);
    if (placeholder > STDERR_FILENO) close(placeholder);  // Another thread was faster.
  }
}

absl::Status CheckSpareDescriptors() {
  // Listing the RDMA devices holds this many at once, with their providers' libraries.
  std::array<Fd, 4> spare;
  for (Fd& fd : spare) {
    fd = Fd::Open([] { return eventfd(0, EFD_CLOEXEC); });
    if (!fd) return SystemError("the process is short of descriptors", errno);
  }
  return absl::OkStatus();
}

Fd Fd::Open(absl::FunctionRef<int()> open) {
  ReserveStandardStreams();
  Fd opened;
  const ForkLock lock;
  opened.fd_ = open();
  if (opened) lock.AddDescriptor(opened.fd_);
  return opened;
}

Fd::Fd(int fd) : fd_(fd) {
  if (fd >= 0) ForkLock().AddDescriptor(fd);
}

Fd::~Fd() {
  if (get() < 0) return;
  const ForkLock lock;
  lock.RemoveDescriptor(fd_);
  close(fd_);
}

absl::StatusOr<EventFd> EventFd::Create() {
  Fd fd = Fd::Open([] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); });
  if (!fd) return SystemError("cannot create an eventfd", errno);
  return EventFd(std::move(fd));
}

void EventFd::Notify() const { eventfd_write(fd(), 1); }

void EventFd::Drain() const {
  eventfd_t count = 0;
  eventfd_read(fd(), &count);
}

absl::StatusOr<Fd> CreateEpoll() {
  Fd fd = Fd::Open([] { return epoll_create1(EPOLL_CLOEXEC); });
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

void SleepOn(const EventFd& event, absl::Span<const int> others, TimePoint deadline) {
  absl::InlinedVector<pollfd, 4> fds = {{event.fd(), POLLIN, 0}};
  for (const int fd : others) fds.push_back({fd, POLLIN, 0});
  timespec timeout = {};
  if (deadline != kNever) {
    const TimePoint now = SystemClock().Now();
    if (deadline > now) timeout = absl::ToTimespec(absl::FromChrono(deadline - now));
  }
  ppoll(fds.data(), fds.size(), deadline != kNever ? &timeout : nullptr, nullptr);
  if (fds[0].revents != 0) event.Drain();
}

}  // namespace darpc::internal
