// Owners of file descriptors, and helpers for eventfd and epoll.
#pragma once

#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "src/base/clock.h"
#include "src/base/fork.h"

namespace darpc::internal {

// Occupies each of descriptors 0, 1 and 2 that is closed, so that no file opened later receives
// what is meant for a standard stream. Reads and writes of them still fail with EBADF.
void ReserveStandardStreams();

// Returns RESOURCE_EXHAUSTED unless the process can open a few more descriptors. The resolver and
// rdma-core report a lack of descriptors as a different error.
absl::Status CheckSpareDescriptors();

// Owns a descriptor. In a forked child the descriptor is closed, and the Fd is empty.
class Fd {
 public:
  // Takes what `open` returns. If that is negative, the result is empty and errno says why.
  static Fd Open(absl::FunctionRef<int()> open);

  Fd() = default;
  explicit Fd(int fd);
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)), generation_(other.generation_) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(generation_, other.generation_);
    return *this;
  }
  ~Fd();

  int get() const { return generation_.inherited() ? -1 : fd_; }
  explicit operator bool() const { return get() >= 0; }

 private:
  int fd_ = -1;
  ForkGeneration generation_;
};

// Wakes a thread that waits on `fd()`, which is readable from `Notify` until `Drain`. Any thread
// may call it.
class EventFd {
 public:
  static absl::StatusOr<EventFd> Create();

  void Notify() const;
  void Drain() const;
  int fd() const { return fd_.get(); }

 private:
  explicit EventFd(Fd fd) : fd_(std::move(fd)) {}

  Fd fd_;
};

absl::StatusOr<Fd> CreateEpoll();

// Makes `epoll` readable whenever `fd` is.
absl::Status WatchForInput(const Fd& epoll, int fd);

absl::Status SetNonBlocking(int fd);

// Sleeps until `event` is notified, one of `others` is readable, or the system clock reaches
// `deadline`. It drains `event`, ignores negative descriptors, and may return spuriously.
void SleepOn(const EventFd& event, absl::Span<const int> others, TimePoint deadline);

}  // namespace darpc::internal
