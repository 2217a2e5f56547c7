#include "src/loop/lookout.h"

#include <sys/timerfd.h>

#include <cerrno>

#include "src/base/errors.h"

namespace darpc::internal {

absl::StatusOr<Lookout> Lookout::Create(const Fd& clusters, const Bell& bell) {
  absl::StatusOr<Fd> epoll = CreateEpoll();
  DARPC_RETURN_IF_ERROR(epoll.status());
  Fd alarm = Fd::Open([] { return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK); });
  if (!alarm) return SystemError("cannot create a timerfd", errno);
  for (const int fd : {clusters.get(), bell.fd(), alarm.get()}) {
    DARPC_RETURN_IF_ERROR(WatchForInput(*epoll, fd));
  }
  return Lookout(*std::move(epoll), std::move(alarm));
}

void Lookout::SetAlarm(TimePoint when) const {
  itimerspec setting = {};
  if (when != kNever)
    setting.it_value = absl::ToTimespec(absl::FromChrono(when.time_since_epoch()));
  timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace darpc::internal
