#include "services/namenode/client/timer.h"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <map>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include "services/namenode/common/mutex.h"

namespace namenode::internal {

class Timer::Impl : public std::enable_shared_from_this<Impl> {
 public:
  absl::Status Add(Instant when, absl::AnyInvocable<void()> work) {
    const MutexLock lock(mutex_);
    if (!started_) {
      if (absl::Status status = StartThread(); !status.ok()) return status;
      started_ = true;
    }
    const auto added = work_.emplace(when, std::move(work));
    if (added == work_.begin()) changed_.notify_one();
    return absl::OkStatus();
  }

  void Stop() {
    const MutexLock lock(mutex_);
    stopped_ = true;
    changed_.notify_one();
  }

 private:
  // The thread starts with every signal blocked, which leaves signals to the application's threads.
  absl::Status StartThread() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    absl::Status status;
    try {
      std::thread([self = shared_from_this()] { self->Run(); }).detach();
    } catch (const std::system_error& error) {
      status = absl::ResourceExhaustedError(std::string("cannot start a thread: ") + error.what());
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return status;
  }

  void Run() {
    while (absl::AnyInvocable<void()> work = AwaitDue()) work();
  }

  // Returns null after `Stop`.
  absl::AnyInvocable<void()> AwaitDue() {
    MutexLock lock(mutex_);
    while (!stopped_) {
      if (work_.empty()) {
        changed_.wait(mutex_);
      } else if (const Instant due = work_.begin()->first; due > Instant::clock::now()) {
        changed_.wait_until(mutex_, due);
      } else {
        return std::move(work_.extract(work_.begin()).mapped());
      }
    }
    return nullptr;
  }

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::multimap<Instant, absl::AnyInvocable<void()>> work_ ABSL_GUARDED_BY(mutex_);
  bool started_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
};

Timer::Timer() : impl_(std::make_shared<Impl>()) {}

Timer::~Timer() { impl_->Stop(); }

absl::Status Timer::RunAt(Instant when, absl::AnyInvocable<void()> work) {
  return impl_->Add(when, std::move(work));
}

darpc::Future<> Timer::Sleep(absl::Duration pause) {
  darpc::Promise<> promise;
  darpc::Future<> woken = promise.TakeFuture();
  const absl::Status set =
      RunAt(Instant::clock::now() + absl::ToChronoNanoseconds(pause),
            [promise = std::move(promise)]() mutable { promise.Set(absl::OkStatus()); });
  return set.ok() ? std::move(woken) : darpc::ReadyFuture(set);
}

}  // namespace namenode::internal
