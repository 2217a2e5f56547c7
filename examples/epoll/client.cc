// Usage: epoll-client ADDRESS NAME...
//
// Greets one name at each tick of a timer, from the application's own epoll loop. Every callback
// runs inside that loop, so nothing needs a lock. hello-server answers it.

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "greeter.darpc.h"

namespace {

bool Watch(int epoll, int fd) {
  epoll_event event = {.events = EPOLLIN, .data = {.fd = fd}};
  return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

absl::Status Run(const std::string& address, const std::vector<std::string>& names) {
  absl::Status status;
  size_t answered = 0;  // It must outlive the Poller, whose destructor runs the last callbacks.
  const absl::StatusOr<darpc::Poller> poller = darpc::Poller::Create();
  if (!poller.ok()) return poller.status();
  const auto channel = darpc::Channel::Connect(address, {.poller = &*poller});
  if (!channel.ok()) return channel.status();
  const hello::GreeterRpc::Stub stub(*channel);

  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
  const timespec tick = absl::ToTimespec(absl::Milliseconds(10));
  const itimerspec ticks = {.it_interval = tick, .it_value = tick};
  if (timerfd_settime(timer, 0, &ticks, nullptr) != 0 || !Watch(epoll, timer) ||
      !Watch(epoll, poller->fd())) {
    return absl::ErrnoToStatus(errno, "cannot set up the loop");
  }

  for (size_t sent = 0; answered < names.size();) {
    epoll_event event = {};
    if (epoll_wait(epoll, &event, 1, -1) != 1) continue;
    if (event.data.fd == poller->fd()) {
      poller->Poll();
    } else if (uint64_t count = 0; read(timer, &count, sizeof count) > 0 && sent < names.size()) {
      hello::GreetRequest request;
      request.set_name(names[sent++]);
      stub.Greet(request, {.timeout = absl::Seconds(10)})
          .Then([&](const absl::StatusOr<hello::GreetReply>& reply) {
            if (reply.ok()) std::cout << reply->text() << '\n';
            status.Update(reply.status());
            ++answered;
          });
    }
  }
  close(timer);
  close(epoll);
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: epoll-client ADDRESS NAME...\n";
    return 2;
  }
  const absl::Status status = Run(argv[1], {argv + 2, argv + argc});
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
