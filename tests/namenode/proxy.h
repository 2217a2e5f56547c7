#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "gtest/gtest.h"

namespace namenode {

// Forwards TCP connections to a port on the loopback address. While it is cut, nothing passes and
// nothing is refused, as in a network partition, and what was sent arrives afterwards.
class Proxy {
 public:
  explicit Proxy(uint16_t target) : target_(target) {
    sockaddr_in address = Loopback(0);
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(listener_, reinterpret_cast<sockaddr*>(&address), size), 0);
    EXPECT_EQ(listen(listener_, SOMAXCONN), 0);
    getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size);
    port_ = ntohs(address.sin_port);
    acceptor_ = std::thread([this] { Accept(); });
  }
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  ~Proxy() {
    stopping_ = true;
    acceptor_.join();
    while (connections_ > 0) std::this_thread::sleep_for(kPause);
    close(listener_);
  }

  uint16_t port() const { return port_; }
  void SetCut(bool cut) { cut_ = cut; }

 private:
  static constexpr std::chrono::milliseconds kPause{20};

  static sockaddr_in Loopback(uint16_t port) {
    sockaddr_in address = {};
    address.sin_family = AF_INET;
    address.sin_port = htons(port);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return address;
  }

  void Accept() {
    for (pollfd waiting = {listener_, POLLIN, 0}; !stopping_;) {
      if (poll(&waiting, 1, kPause.count()) <= 0) continue;
      const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
      if (client < 0) continue;
      ++connections_;
      std::thread([this, client] {
        const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        sockaddr_in address = Loopback(target_);
        if (AwaitPassage() &&
            connect(server, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
          Forward(client, server);
        }
        close(server);
        close(client);
        --connections_;
      }).detach();
    }
  }

  void Forward(int client, int server) {
    std::array<pollfd, 2> ends = {{{client, POLLIN, 0}, {server, POLLIN, 0}}};
    const int yes = 1;
    for (const pollfd& end : ends) setsockopt(end.fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    std::array<char, 16384> bytes;
    while (poll(ends.data(), ends.size(), kPause.count()) >= 0 && AwaitPassage()) {
      for (size_t from = 0; from < ends.size(); ++from) {
        if (ends[from].revents == 0) continue;
        const ssize_t count = read(ends[from].fd, bytes.data(), bytes.size());
        if (count <= 0 || send(ends[1 - from].fd, bytes.data(), count, MSG_NOSIGNAL) != count)
          return;
      }
    }
  }

  bool AwaitPassage() const {
    while (cut_ && !stopping_) std::this_thread::sleep_for(kPause);
    return !stopping_;
  }

  const uint16_t target_;
  const int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  uint16_t port_ = 0;
  std::atomic<bool> cut_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> connections_ = 0;
  std::thread acceptor_;
};

}  // namespace namenode
