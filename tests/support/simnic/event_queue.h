#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <deque>
#include <mutex>

#include "tests/support/simnic/mutex.h"

namespace darpc::simnic {

// A queue of events behind a descriptor that is readable exactly while the queue is not empty. A
// device or channel owns it, and callers hold the simulation's lock.
template <typename Event>
class EventQueue {
 public:
  EventQueue() = default;
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;
  ~EventQueue() { Close(); }

  // Returns the descriptor, or -1 with errno set.
  int Open() { return fd_ = eventfd(0, EFD_CLOEXEC); }

  void Close() {
    if (fd_ >= 0) close(fd_);
    fd_ = -1;
  }

  void Push(const Event& event) {
    if (events_.empty()) Signal();
    events_.push_back(event);
  }

  // Returns true once there is an event, releasing `lock` while it waits. Otherwise sets errno:
  // EAGAIN if the descriptor's user has set O_NONBLOCK on it.
  bool Wait(std::unique_lock<Mutex>& lock) {
    while (events_.empty()) {
      const int flags = fcntl(fd_, F_GETFL);
      if (flags < 0) return false;
      if ((flags & O_NONBLOCK) != 0) {
        errno = EAGAIN;
        return false;
      }
      pollfd request = {.fd = fd_, .events = POLLIN, .revents = 0};
      lock.unlock();
      const int ready = poll(&request, 1, -1);
      lock.lock();
      if (ready < 0) return false;
    }
    return true;
  }

  Event Pop() {
    Event event = events_.front();
    events_.pop_front();
    if (events_.empty()) Unsignal();
    return event;
  }

  template <typename Predicate>
  void EraseIf(Predicate predicate) {
    if (std::erase_if(events_, predicate) > 0 && events_.empty()) Unsignal();
  }

  // Returns whether someone has read the descriptor directly, and makes it readable again.
  bool RepairRawRead() {
    if (events_.empty() || Readable()) return false;
    Signal();
    return true;
  }

 private:
  bool Readable() const {
    pollfd request = {.fd = fd_, .events = POLLIN, .revents = 0};
    int ready = 0;
    do {
      ready = poll(&request, 1, 0);
    } while (ready < 0 && errno == EINTR);
    return ready > 0;
  }

  void Signal() { eventfd_write(fd_, 1); }

  // The descriptor may be a blocking one, so it is read only if that cannot block.
  void Unsignal() {
    eventfd_t count = 0;
    if (Readable()) eventfd_read(fd_, &count);
  }

  int fd_ = -1;
  std::deque<Event> events_;
};

}  // namespace darpc::simnic
