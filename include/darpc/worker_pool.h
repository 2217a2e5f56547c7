#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "darpc/context.h"
#include "darpc/future.h"
#include "darpc/internal/job.h"

namespace darpc {

struct WorkerPoolOptions {
  // 1 to 1,024.
  int threads = 4;

  // The most work that waits for a thread. More gets RESOURCE_EXHAUSTED at once. 0 to 1,048,576.
  int max_queued = 1024;
};

// Threads for work that blocks, which starts in the order given. Move-only; any number of threads
// may use it at once.
class WorkerPool {
 public:
  static absl::StatusOr<WorkerPool> Start(const WorkerPoolOptions& options = {});

  WorkerPool(WorkerPool&& other) noexcept;
  WorkerPool& operator=(WorkerPool&& other) noexcept;

  // Ends the work that has not started with UNAVAILABLE, and waits for the rest.
  ~WorkerPool();

  // A future for what `work` returns: nothing, a value, a Status or a StatusOr. Cancelling or
  // dropping it has effect until `work` starts; after that, what `work` refers to must stay.
  template <std::invocable Work>
  internal::JobFuture<Work> Run(Work&& work) const {
    return internal::StartJob(std::forward<Work>(work), [this](const auto& job) { Submit(job); });
  }

  // For a handler to return: answers the call with the status of `work`, which may use the context,
  // request and reply. It is skipped if the call is cancelled or expires while it waits.
  template <std::invocable Work>
  absl::Status Answer(Context& context, Work work) const {
    return context.AnswerWith(Run([&context, work = std::move(work)]() mutable -> absl::Status {
      if (context.cancelled()) return WhySkipped(context);
      return work();
    }));
  }

 private:
  class Impl;

  explicit WorkerPool(std::shared_ptr<Impl> impl);

  static absl::Status WhySkipped(const Context& context);
  void Submit(const std::shared_ptr<internal::Job>& job) const;

  std::shared_ptr<Impl> impl_;
};

}  // namespace darpc
