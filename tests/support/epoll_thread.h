#pragma once

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <thread>

#include "darpc/poller.h"

namespace darpc::test {

// An application's own event loop. It sleeps without a timeout, so a lost wake-up shows as a hang.
class EpollThread {
 public:
  explicit EpollThread(const Poller& poller, uint32_t events = EPOLLIN) {
    for (const int fd : {poller.fd(), stop_}) {
      epoll_event event = {.events = events, .data = {.fd = fd}};
      epoll_ctl(epoll_, EPOLL_CTL_ADD, fd, &event);
    }
    thread_ = std::thread([this, &poller] {
      for (epoll_event event = {}; event.data.fd != stop_;) {
        if (epoll_wait(epoll_, &event, 1, -1) != 1) continue;
        ++wake_ups_;
        if (!poller.Poll()) std::this_thread::yield();
      }
    });
  }

  ~EpollThread() {
    eventfd_write(stop_, 1);
    thread_.join();
    close(stop_);
    close(epoll_);
  }

  std::thread::id id() const { return thread_.get_id(); }
  int wake_ups() const { return wake_ups_; }

 private:
  const int epoll_ = epoll_create1(EPOLL_CLOEXEC);
  const int stop_ = eventfd(0, EFD_CLOEXEC);
  std::atomic<int> wake_ups_ = 0;
  std::thread thread_;
};

}  // namespace darpc::test
