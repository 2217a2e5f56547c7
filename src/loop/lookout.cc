#include "src/loop/lookout.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <cerrno>

#include "src/base/errors.h"

namespace darpc::internal {

absl::StatusOr<Lookout> Lookout::Create(const Fd& clusters, const Bell& bell) {
  absl::StatusOr<Fd> epoll = CreateEpoll();
  DARPC_RETURN_IF_ERROR(epoll.status());
  Fd alarm(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
  if (!alarm) return SystemError("cannot create a timerfd", errno);
  for (const int fd : {clusters.get(), bell.fd(), alarm.get()}) {
    epoll_event event = {.events = EPOLLIN, .data = {}};
    if (epoll_ctl(epoll->get(), EPOLL_CTL_ADD, fd, &event) != 0) {
      return SystemError("cannot watch a descriptor", errno);
    }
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
