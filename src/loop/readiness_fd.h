#pragma once

#include <initializer_list>
#include <utility>

#include "absl/status/statusor.h"
#include "src/base/clock.h"
#include "src/base/fd.h"

namespace darpc::internal {

// One descriptor that is readable when any of several others is, or when a timer is due.
class ReadinessFd {
 public:
  static absl::StatusOr<ReadinessFd> Create(std::initializer_list<int> inputs);

  int fd() const { return epoll_.get(); }

  // Replaces the last setting, even if that timer is already due.
  void SetTimer(TimePoint when) const;

 private:
  ReadinessFd(Fd epoll, Fd timer) : epoll_(std::move(epoll)), timer_(std::move(timer)) {}

  Fd epoll_;
  Fd timer_;
};

}  // namespace darpc::internal
