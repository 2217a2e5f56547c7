#include "src/loop/readiness_fd.h"

#include <sys/timerfd.h>

#include <cerrno>

#include "src/base/errors.h"

namespace darpc::internal {

absl::StatusOr<ReadinessFd> ReadinessFd::Create(std::initializer_list<int> inputs) {
  absl::StatusOr<Fd> epoll = CreateEpoll();
  DARPC_RETURN_IF_ERROR(epoll.status());
  Fd timer = Fd::Open([] { return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK); });
  if (!timer) return SystemError("cannot create a timerfd", errno);
  DARPC_RETURN_IF_ERROR(WatchForInput(*epoll, timer.get()));
  for (const int fd : inputs) DARPC_RETURN_IF_ERROR(WatchForInput(*epoll, fd));
  return ReadinessFd(*std::move(epoll), std::move(timer));
}

void ReadinessFd::SetTimer(TimePoint when) const {
  itimerspec setting = {};
  if (when != kNever)
    setting.it_value = absl::ToTimespec(absl::FromChrono(when.time_since_epoch()));
  timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace darpc::internal
