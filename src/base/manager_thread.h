#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "darpc/internal/mutex.h"
#include "src/base/closure.h"
#include "src/base/fd.h"
#include "src/base/timer.h"

namespace darpc::internal {

// The manager thread does what is too slow for a Loop: listening, connecting, registering memory
// and tearing down. It never waits for another thread, so any thread may wait for it. Once started,
// it lives as long as the process.
class ManagerThread {
 public:
  // Starts the thread unless it runs already. A forked child gets its own.
  static absl::Status Start();

  // `Start` must have succeeded.
  static ManagerThread& Get();

  // Any thread may post a task. Tasks run in the order in which they were posted.
  void Post(Closure task);
  void RunAndWait(absl::FunctionRef<void()> task);

  static bool IsThisThread();

  // Only the manager thread may call this.
  void SetTimer(Timer& timer, absl::Duration delay);

 private:
  friend class Watch;

  ManagerThread(EventFd wakeup, Fd epoll) : wakeup_(std::move(wakeup)), epoll_(std::move(epoll)) {}

  [[noreturn]] void Run();

  const EventFd wakeup_;
  const Fd epoll_;
  TimerQueue timers_;

  Mutex mutex_;
  std::vector<Closure> posted_ ABSL_GUARDED_BY(mutex_);
};

// Runs a task on the manager thread for as long as a descriptor is ready. Only that thread may use
// it, and must destroy it before the descriptor closes. The task may destroy it as its last act.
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
  friend class ManagerThread;

  Closure task_;
  int fd_ = -1;
};

// Deletes an object on the manager thread, whichever thread drops the last reference.
struct DeleteOnManager {
  template <typename T>
  void operator()(T* object) const {
    if (ManagerThread::IsThisThread()) {
      delete object;
    } else {
      ManagerThread::Get().Post([object] { delete object; });
    }
  }
};

template <typename T>
using Managed = std::unique_ptr<T, DeleteOnManager>;

}  // namespace darpc::internal
