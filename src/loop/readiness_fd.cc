#include "src/loop/readiness_fd.h"

#include <sys/timerfd.h>

#include <cerrno>

#include "src/base/errors.h"

namespace darpc::internal {

absl::StatusOr<ReadinessFd> ReadinessFd::Create(const Fd& clusters, const EventFd& bell) {
  absl::StatusOr<Fd> epoll = CreateEpoll();
  DARPC_RETURN_IF_ERROR(epoll.status());
  Fd alarm = Fd::Open([] { return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK); });
  if (!alarm) return SystemError("cannot create a timerfd", errno);
  for (const int fd : {clusters.get(), bell.fd(), alarm.get()}) {
    DARPC_RETURN_IF_ERROR(WatchForInput(*epoll, fd));
  }
  return ReadinessFd(*std::move(epoll), std::move(alarm));
}

void ReadinessFd::SetAlarm(TimePoint when) const {
  itimerspec setting = {};
  if (when != kNever)
    setting.it_value = absl::ToTimespec(absl::FromChrono(when.time_since_epoch()));
  timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace darpc::internal
