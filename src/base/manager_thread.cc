#include "src/base/manager_thread.h"

#include <atomic>
#include <cerrno>
#include <condition_variable>

#include "darpc/internal/mutex.h"
#include "src/base/errors.h"
#include "src/base/fork.h"
#include "src/base/thread.h"

namespace darpc::internal {
namespace {

struct StartedManager {
  Mutex starting;
  std::atomic<ManagerThread*> manager = nullptr;
};
thread_local bool is_manager_thread = false;

}  // namespace

absl::Status ManagerThread::Start() {
  ReserveStandardStreams();  // The resolver and rdma-core open descriptors too.
  StartedManager& started = PerProcess<StartedManager>();
  const MutexLock lock(started.starting);
  if (started.manager != nullptr) return absl::OkStatus();

  absl::StatusOr<EventFd> wakeup = EventFd::Create();
  DARPC_RETURN_IF_ERROR(wakeup.status());
  absl::StatusOr<Fd> epoll = CreateEpoll();
  DARPC_RETURN_IF_ERROR(epoll.status());
  std::unique_ptr<ManagerThread> manager(new ManagerThread(*std::move(wakeup), *std::move(epoll)));
  DARPC_RETURN_IF_ERROR(StartDetachedThread("darpc-manager", [&self = *manager] { self.Run(); }));
  started.manager = manager.release();
  return absl::OkStatus();
}

ManagerThread& ManagerThread::Get() { return *PerProcess<StartedManager>().manager; }

bool ManagerThread::IsThisThread() { return is_manager_thread; }

void ManagerThread::Post(Closure task) {
  const MutexLock lock(mutex_);
  if (posted_.empty()) wakeup_.Notify();
  posted_.push_back(std::move(task));
}

void ManagerThread::RunAndWait(absl::FunctionRef<void()> task) {
  if (IsThisThread()) return task();
  std::condition_variable_any finished;
  bool done = false;
  Post([&] {
    task();
    const MutexLock lock(mutex_);
    done = true;
    finished.notify_one();
  });
  const MutexLock lock(mutex_);
  finished.wait(mutex_, [&] { return done; });
}

void ManagerThread::SetTimer(Timer& timer, absl::Duration delay) {
  timer.Set(timers_, After(SystemClock().Now(), delay));
}

void ManagerThread::Run() {
  is_manager_thread = true;
  for (std::vector<Closure> tasks;; tasks.clear()) {
    SleepOn(wakeup_, {epoll_.get()}, timers_.next());

    // Events are taken one at a time, since a task may destroy any other Watch.
    epoll_event event = {};
    if (epoll_wait(epoll_.get(), &event, 1, 0) == 1) static_cast<Watch*>(event.data.ptr)->task_();

    timers_.Expire(SystemClock().Now());
    {
      const MutexLock lock(mutex_);
      tasks.swap(posted_);
    }
    for (Closure& task : tasks) std::exchange(task, nullptr)();
  }
}

absl::Status Watch::Start(int fd, For event) {
  Stop();
  epoll_event wanted = {.events = static_cast<uint32_t>(event), .data = {.ptr = this}};
  if (epoll_ctl(ManagerThread::Get().epoll_.get(), EPOLL_CTL_ADD, fd, &wanted) != 0) {
    return SystemError("cannot watch a descriptor", errno);
  }
  fd_ = fd;
  return absl::OkStatus();
}

void Watch::Stop() {
  if (fd_ < 0) return;
  epoll_ctl(ManagerThread::Get().epoll_.get(), EPOLL_CTL_DEL, std::exchange(fd_, -1), nullptr);
}

}  // namespace darpc::internal
