#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "absl/status/statusor.h"
#include "darpc/darpc.h"

namespace namenode {

// Runs a job for each of many files on a thread pool, within a memory limit. Only the command's
// main thread calls it, and each `Done` runs there, inside `Add` or `Finish`.
class JobQueue {
 public:
  using Work = std::function<absl::Status()>;
  using Done = std::function<void(const absl::Status& outcome)>;

  static absl::StatusOr<darpc::WorkerPool> StartPool();

  explicit JobQueue(darpc::WorkerPool pool) : pool_(std::move(pool)) {}

  // Waits until there is room for a file of this size.
  void Add(uint64_t file_size, Work work, Done done);

  // Waits for every job.
  void Finish();

 private:
  struct Tag {
    uint64_t memory;
    Done done;
  };

  void FinishOne();

  darpc::WorkerPool pool_;
  darpc::CompletionStream<Tag> running_;
  uint64_t memory_ = 0;
};

}  // namespace namenode
