#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "src/base/clock.h"
#include "src/base/fd.h"

namespace darpc::internal {

// One descriptor for all that a passive Loop waits for, to be watched from outside: its Clusters,
// its bell and its next timer.
class ReadinessFd {
 public:
  static absl::StatusOr<ReadinessFd> Create(const Fd& clusters, const EventFd& bell);

  int fd() const { return epoll_.get(); }

  // Replaces the last alarm, even one that has gone off.
  void SetAlarm(TimePoint when) const;

 private:
  ReadinessFd(Fd epoll, Fd alarm) : epoll_(std::move(epoll)), alarm_(std::move(alarm)) {}

  Fd epoll_;
  Fd alarm_;
};

}  // namespace darpc::internal
