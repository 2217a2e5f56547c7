#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "src/base/closure.h"
#include "src/base/fd.h"
#include "src/base/timer.h"

namespace darpc::internal {

// The process's connection-manager thread. It does what is too slow for a Loop: listening,
// connecting, registering memory and tearing down. It never waits for another thread, so any thread
// may wait for it. Once started it lives as long as the process.
class Manager {
 public:
  // Starts the thread unless it runs already. A forked child gets its own.
  static absl::Status Start();

  // Only after `Start` has succeeded.
  static Manager& Get();

  // Tasks run in the order in which they were posted.
  void Post(Closure task);
  void RunAndWait(absl::FunctionRef<void()> task);

  static bool IsThisThread();

  // For the manager's thread alone.
  void SetTimer(Timer& timer, absl::Duration delay);

 private:
  friend class Watch;

  Manager(EventFd wakeup, Fd epoll) : wakeup_(std::move(wakeup)), epoll_(std::move(epoll)) {}

  [[noreturn]] void Run();

  const EventFd wakeup_;
  const Fd epoll_;
  TimerQueue timers_;

  std::mutex mutex_;
  std::vector<Closure> posted_;
};

// Runs a task on the manager's thread for as long as a descriptor is ready. It belongs to that
// thread, and must die before the descriptor closes. The task may destroy it as its last act.
class Watch {
 public:
  enum class For : uint32_t { kInput = EPOLLIN, kOutput = EPOLLOUT, kHangUp = EPOLLRDHUP };

  explicit Watch(Closure task) : task_(std::move(task)) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { Stop(); }

  absl::Status Start(int fd, For event);
  void Stop();

 private:
  friend class Manager;

  Closure task_;
  int fd_ = -1;
};

// A deleter for what must die on the manager's thread, whichever thread lets go of it last.
struct DeleteOnManager {
  template <typename T>
  void operator()(T* object) const {
    if (Manager::IsThisThread()) {
      delete object;
    } else {
      Manager::Get().Post([object] { delete object; });
    }
  }
};

template <typename T>
using Managed = std::unique_ptr<T, DeleteOnManager>;

}  // namespace darpc::internal
