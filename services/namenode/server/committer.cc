#include "services/namenode/server/committer.h"

#include <sched.h>

#include <chrono>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "services/namenode/server/tree/operations.h"

namespace namenode {
namespace {

// These bound how long readers wait for the tree's lock.
constexpr size_t kMaxGroupSize = 256;
constexpr size_t kTrashPerGroup = 256;
constexpr std::chrono::microseconds kPauseForReaders(100);

absl::Status StoreFailed(const absl::Status& cause, const char* consequence) {
  return {cause.code(), absl::StrCat("the NameNode cannot write its store (", cause.message(),
                                     "), ", consequence, "; cure that, and restart it")};
}

}  // namespace

Committer::Committer(Tree& tree, ShardedLock& lock, IdAllocator& ids, Store* store, Events events)
    : tree_(tree),
      tree_lock_(lock),
      ids_(ids),
      store_(store),
      events_(std::move(events)),
      has_trash_(tree.trash().has_entries()),
      thread_([this] { Run(); }) {}

Committer::~Committer() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

absl::Status Committer::Submit(darpc::Context& context, Operation operation) {
  if (store_ == nullptr) {
    Transaction transaction(tree_, ids_, absl::GetCurrentTimeNanos());
    const std::lock_guard lock(tree_lock_);
    absl::Status status = operation(transaction);
    AfterCommit(transaction);
    return status;
  }
  MutexLock lock(mutex_);
  waiting_.push_back({std::move(operation), context.Defer()});
  const std::optional<int> asleep_on = std::exchange(asleep_on_, std::nullopt);
  lock.Unlock();
  // The wake-up waits for the end of this poll round, so that changes that arrive together share a
  // sync.
  if (asleep_on) context.core().Post([this, cpu = *asleep_on] { WakeFrom(cpu); });
  return absl::OkStatus();
}

void Committer::WakeFrom(int cpu) {
  wake_.notify_one();
  // The thread would otherwise wait for the processor while this core spins.
  if (cpu == sched_getcpu()) std::this_thread::yield();
}

void Committer::Run() {
  for (std::vector<Job> group; AwaitGroup(group); group.clear()) {
    absl::Status status = failure_;
    if (status.ok()) status = Commit(group);
    for (Job& job : group) job.responder.Finish(status.ok() ? job.status : status);
  }
}

// Returns false when the thread must stop. The group stays empty if the only work is the trash.
bool Committer::AwaitGroup(std::vector<Job>& group) {
  MutexLock lock(mutex_);
  const auto is_needed = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return stopping_ || !waiting_.empty();
  };
  asleep_on_ = sched_getcpu();
  wake_.wait(mutex_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return is_needed() || (has_trash_ && failure_.ok());
  });
  if (!is_needed()) wake_.wait_for(mutex_, kPauseForReaders, is_needed);
  asleep_on_.reset();
  for (; !waiting_.empty() && group.size() < kMaxGroupSize; waiting_.pop_front()) {
    group.push_back(std::move(waiting_.front()));
  }
  return !stopping_;
}

absl::Status Committer::Commit(std::vector<Job>& group) {
  Transaction transaction(tree_, ids_, absl::GetCurrentTimeNanos());
  std::unique_lock lock(tree_lock_);
  for (Job& job : group) job.status = job.operation(transaction);
  EmptyTrash(transaction, kTrashPerGroup);

  absl::Status synced;
  if (store_ != nullptr && !transaction.empty()) {
    store_->Stage(transaction);
    transaction.Undo();
    lock.unlock();
    synced = store_->Commit();
    if (synced.ok() && transaction.has_edits()) events_.changed();
    lock.lock();
    if (synced.ok()) transaction.Redo();
  }
  AfterCommit(transaction);
  lock.unlock();
  if (synced.ok()) return synced;

  failure_ = StoreFailed(synced, "so it takes no more changes");
  events_.failed(failure_);
  return StoreFailed(synced, "so this change is not made, though a restart may find it");
}

void Committer::AfterCommit(const Transaction& transaction) {
  transaction.ForEachRemoved(events_.removed);
  const bool has_trash = tree_.trash().has_entries();
  const MutexLock lock(mutex_);
  if (!std::exchange(has_trash_, has_trash) && has_trash) wake_.notify_one();
}

}  // namespace namenode
