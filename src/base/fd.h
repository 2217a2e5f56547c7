// File descriptors and the two kinds that threads wait on.
#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "src/base/clock.h"

namespace darpc::internal {

// Owns a descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Wakes a thread that waits on `fd()`. Any thread may ring it.
class Bell {
 public:
  static absl::StatusOr<Bell> Create();

  void Ring() const;
  void Clear() const;
  int fd() const { return fd_.get(); }

 private:
  explicit Bell(Fd fd) : fd_(std::move(fd)) {}

  Fd fd_;
};

absl::StatusOr<Fd> CreateEpoll();

// Makes `epoll` readable whenever `fd` is.
absl::Status WatchForInput(const Fd& epoll, int fd);

absl::Status SetNonBlocking(int fd);

// Sleeps until `bell` rings, which clears it, or `other` is readable, or the system clock reaches
// `deadline`. It may also return for no reason. A negative `other` is ignored.
void SleepOn(const Bell& bell, int other, TimePoint deadline);

}  // namespace darpc::internal
