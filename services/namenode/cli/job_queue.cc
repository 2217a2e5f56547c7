#include "services/namenode/cli/job_queue.h"

#include <algorithm>

#include "services/namenode/common/protocol.h"

namespace namenode {
namespace {

constexpr int kMaxJobs = 16;

// A reader or writer holds a few blocks, however long its file is.
constexpr uint64_t kMemoryOfLongFile = uint64_t{5} * kMaxBlockLength;
constexpr uint64_t kMemoryOfAllJobs = 64 << 20;

}  // namespace

absl::StatusOr<darpc::WorkerPool> JobQueue::StartPool() {
  return darpc::WorkerPool::Start({.threads = kMaxJobs});
}

void JobQueue::Add(uint64_t file_size, Work work, Done done) {
  const uint64_t memory = std::min(file_size, kMemoryOfLongFile);
  while (running_.size() == kMaxJobs || memory_ + memory > kMemoryOfAllJobs) FinishOne();
  memory_ += memory;
  running_.Add<void>(pool_.Run(std::move(work)), {memory, std::move(done)});
}

void JobQueue::Finish() {
  while (running_.size() > 0) FinishOne();
}

void JobQueue::FinishOne() {
  darpc::Completion<Tag> job = *running_.Take();
  memory_ -= job.tag.memory;
  job.tag.done(job.Get());
}

}  // namespace namenode
