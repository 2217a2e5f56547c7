#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "darpc/context.h"
#include "darpc/future.h"
#include "darpc/internal/job.h"

namespace darpc {

struct WorkerPoolOptions {
  // 1 to 1,024.
  int threads = 4;

  // At most this many jobs wait for a thread. More get RESOURCE_EXHAUSTED at once. 0 to 1,048,576.
  int max_queued = 1024;
};

// A pool of threads for work that blocks. Jobs start in the order in which they are submitted. The
// pool is move-only, and any number of threads may use it at once.
class WorkerPool {
 public:
  static absl::StatusOr<WorkerPool> Start(const WorkerPoolOptions& options = {});

  WorkerPool(WorkerPool&& other) noexcept;
  WorkerPool& operator=(WorkerPool&& other) noexcept;

  // Ends the work that has not started with UNAVAILABLE, and waits for the rest.
  ~WorkerPool();

  // Returns a future for the result of `work`, which may be nothing, a value, a Status or a
  // StatusOr. Cancelling or dropping the future stops `work` only if it has not started. Once it
  // has started, what it refers to must stay valid until it ends.
  template <std::invocable Work>
  internal::JobFuture<Work> Run(Work&& work) const {
    return internal::StartJob(std::forward<Work>(work), [this](const auto& job) { Submit(job); });
  }

  // Answers the call with the status of `work`, which may use the context, request and reply.
  // `work` is skipped if the call is cancelled or expires while it waits. Once calls are expiring
  // in the queue, the pool sheds those that are short of time, with RESOURCE_EXHAUSTED. The handler
  // returns the result of `Answer`.
  template <std::invocable Work>
  absl::Status Answer(Context& context, Work work) const {
    return AnswerWith(context, std::move(work));
  }

 private:
  class Impl;

  explicit WorkerPool(std::shared_ptr<Impl> impl);

  absl::Status AnswerWith(Context& context, absl::AnyInvocable<absl::Status()> work) const;
  void Submit(const std::shared_ptr<internal::Job>& job) const;

  std::shared_ptr<Impl> impl_;
};

}  // namespace darpc
