#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "absl/status/statusor.h"
#include "darpc/darpc.h"

namespace namenode {

// Works on many files at once, in bounded memory. Local files block, so the work is done on a pool
// of threads. For one thread, which hears of each outcome inside `Add` or `Finish`.
class Jobs {
 public:
  using Work = std::function<absl::Status()>;
  using Done = std::function<void(const absl::Status& outcome)>;

  static absl::StatusOr<darpc::WorkerPool> StartPool();

  explicit Jobs(darpc::WorkerPool pool) : pool_(std::move(pool)) {}

  // Waits until there is room for a file of this size.
  void Add(uint64_t file_size, Work work, Done done);

  // Waits for all.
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
