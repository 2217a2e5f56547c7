#include "darpc/worker_pool.h"

#include <condition_variable>
#include <list>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "darpc/internal/mutex.h"
#include "src/base/errors.h"
#include "src/base/fork.h"
#include "src/base/option_check.h"
#include "src/base/shedding.h"
#include "src/base/thread.h"

namespace darpc {

using internal::Cat;
using internal::Duration;
using internal::Job;
using internal::MutexLock;
using internal::TimePoint;

// The workers share ownership of the Impl, because a worker may destroy the WorkerPool.
class WorkerPool::Impl : public std::enable_shared_from_this<Impl> {
 public:
  explicit Impl(const WorkerPoolOptions& options) : options_(options) {}

  absl::Status StartThreads() {
    while (std::ssize(threads_) < options_.threads) {
      auto thread =
          internal::StartThread("darpc-worker", [impl = shared_from_this()] { impl->Work(); });
      DARPC_RETURN_IF_ERROR(thread.status());
      threads_.push_back(*std::move(thread));
    }
    return absl::OkStatus();
  }

  void Submit(const std::shared_ptr<Job>& job) {
    if (generation_.inherited()) return job->Fail(internal::InheritedError());
    job->on_cancel = [impl = weak_from_this(), cancelled = job.get()] {
      if (const std::shared_ptr<Impl> alive = impl.lock()) alive->Dequeue(*cancelled);
    };
    MutexLock lock(mutex_);
    const bool stopped = stopped_;
    if (!stopped && std::ssize(queue_) + busy_ < options_.threads + options_.max_queued) {
      positions_[job.get()] = queue_.insert(queue_.end(), job);
      return changed_.notify_one();
    }
    lock.Unlock();
    job->Fail(stopped
                  ? Stopped()
                  : absl::ResourceExhaustedError(Cat(
                        "the worker pool is full: its ", options_.threads, " threads are busy and ",
                        options_.max_queued, " jobs wait (max_queued)")));
  }

  // Says whether a call with this much time left should not even join the queue.
  bool ShouldShedOnArrival(Duration time_left, TimePoint now) {
    if (generation_.inherited()) return false;
    const MutexLock lock(mutex_);
    const Duration run_time = run_time_.get(now);
    const Duration wait = run_time * std::ssize(queue_) / options_.threads;
    return !queue_.empty() && shedder_.ShouldShed(wait, time_left - wait - run_time);
  }

  // A worker calls this with the work of a call that has a deadline.
  absl::Status RunOrShed(absl::FunctionRef<absl::Status()> work, TimePoint arrival,
                         absl::Duration time_left) {
    const TimePoint start = internal::SystemClock().Now();
    MutexLock lock(mutex_);
    const Duration spare = absl::ToChronoNanoseconds(time_left) - run_time_.get(start);
    if (!queue_.empty() && shedder_.ShouldShed(start - arrival, spare))
      return internal::ShedError();
    lock.Unlock();
    absl::Status status = work();
    const TimePoint end = internal::SystemClock().Now();
    lock.Lock();
    run_time_.Add(end - start, end);
    return status;
  }

  void OnDeadlineMissed() {
    const MutexLock lock(mutex_);
    shedder_.OnDeadlineMissed();
  }

  void Stop() {
    if (generation_.inherited()) return;
    MutexLock lock(mutex_);
    stopped_ = true;
    const Queue unstarted = std::exchange(queue_, {});
    positions_.clear();
    changed_.notify_all();
    lock.Unlock();
    for (const std::shared_ptr<Job>& job : unstarted) job->Fail(Stopped());
    for (std::thread& thread : threads_) {
      thread.get_id() == std::this_thread::get_id() ? thread.detach() : thread.join();
    }
  }

 private:
  using Queue = std::list<std::shared_ptr<Job>>;

  static absl::Status Stopped() { return absl::UnavailableError("the worker pool was destroyed"); }

  // Removes a cancelled job from the queue. The job's future keeps the job alive.
  void Dequeue(const Job& job) {
    const MutexLock lock(mutex_);
    if (const auto position = positions_.extract(&job)) queue_.erase(position.mapped());
  }

  void Work() {
    while (const std::shared_ptr<Job> job = Next()) {
      // The count drops before the outcome is published, so that a follow-up job finds room.
      job->Run([this] {
        const MutexLock lock(mutex_);
        --busy_;
      });
    }
  }

  std::shared_ptr<Job> Next() {
    const MutexLock lock(mutex_);
    if (queue_.empty()) shedder_.OnQueueEmpty();
    while (!stopped_ && queue_.empty()) changed_.wait(mutex_);
    if (stopped_) return nullptr;
    ++busy_;
    std::shared_ptr<Job> job = std::move(queue_.front());
    queue_.pop_front();
    positions_.erase(job.get());
    return job;
  }

  const WorkerPoolOptions options_;
  const internal::ForkGeneration generation_ = {};
  std::vector<std::thread> threads_;

  internal::Mutex mutex_;
  std::condition_variable_any changed_;
  Queue queue_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const Job*, Queue::iterator> positions_ ABSL_GUARDED_BY(mutex_);
  int busy_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  internal::Shedder shedder_ ABSL_GUARDED_BY(mutex_);
  internal::RunTimeEstimate run_time_ ABSL_GUARDED_BY(mutex_);
};

absl::StatusOr<WorkerPool> WorkerPool::Start(const WorkerPoolOptions& options) {
  DARPC_RETURN_IF_ERROR(internal::OptionCheck()
                            .Range("threads", options.threads, 1, 1024)
                            .Range("max_queued", options.max_queued, 0, 1 << 20)
                            .status());
  WorkerPool pool(std::make_shared<Impl>(options));
  DARPC_RETURN_IF_ERROR(pool.impl_->StartThreads());
  return pool;
}

WorkerPool::WorkerPool(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

WorkerPool::WorkerPool(WorkerPool&& other) noexcept = default;

WorkerPool& WorkerPool::operator=(WorkerPool&& other) noexcept {
  WorkerPool taken(std::move(other));
  impl_.swap(taken.impl_);
  return *this;
}

WorkerPool::~WorkerPool() {
  if (impl_ != nullptr) impl_->Stop();
}

void WorkerPool::Submit(const std::shared_ptr<Job>& job) const { impl_->Submit(job); }

absl::Status WorkerPool::AnswerWith(Context& context,
                                    absl::AnyInvocable<absl::Status()> work) const {
  const TimePoint arrival = internal::SystemClock().Now();
  const absl::Duration timeout = context.time_left();
  const bool has_deadline = timeout != absl::InfiniteDuration();
  if (has_deadline && impl_->ShouldShedOnArrival(absl::ToChronoNanoseconds(timeout), arrival))
    return internal::ShedError();

  return context.AnswerWith(Run([&impl = *impl_, &context, arrival, has_deadline,
                                 work = std::move(work)]() mutable {
    const absl::Duration time_left = context.time_left();
    if (time_left == absl::ZeroDuration()) {
      impl.OnDeadlineMissed();
      return absl::DeadlineExceededError("the deadline passed while the call waited for a worker");
    }
    if (context.cancelled())
      return absl::CancelledError("the caller gave up while the call waited for a worker");
    return has_deadline ? impl.RunOrShed([&] { return work(); }, arrival, time_left) : work();
  }));
}

}  // namespace darpc
