#include "services/namenode/server/committer.h"

#include <sched.h>

#include <chrono>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "services/namenode/common/messages.h"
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

Committer::Committer(Tree& tree, ShardedLock& lock, IdAllocator& ids, Store* store,
                     DatanodeManager& datanodes, OnRemoved on_removed)
    : tree_(tree),
      tree_lock_(lock),
      ids_(ids),
      store_(store),
      datanodes_(datanodes),
      on_removed_(std::move(on_removed)),
      has_trash_(tree.trash().has_entries()),
      thread_([this] { Run(); }) {}

Committer::~Committer() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
  if (store_ == nullptr || !failure().ok()) return;
  if (const ClusterRecords changes = datanodes_.TakeChanges(); !changes.empty()) {
    store_->Stage(changes);
    store_->Commit().IgnoreError();  // A failure is no worse than a crash.
  }
}

absl::Status Committer::Submit(darpc::Context& context, Operation operation) {
  if (store_ == nullptr) {
    Transaction transaction(tree_, ids_, absl::GetCurrentTimeNanos());
    const std::lock_guard lock(tree_lock_);
    absl::Status status = operation(transaction);
    BeforeCommit(transaction);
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

void Committer::Flush() {
  const MutexLock lock(mutex_);
  must_flush_ = true;
  wake_.notify_one();
}

absl::Status Committer::failure() {
  const MutexLock lock(mutex_);
  return failure_;
}

void Committer::WakeFrom(int cpu) {
  wake_.notify_one();
  // The thread would otherwise wait for the processor while this core spins.
  if (cpu == sched_getcpu()) std::this_thread::yield();
}

void Committer::Run() {
  for (std::vector<Job> group; AwaitGroup(group); group.clear()) {
    absl::Status status = failure();
    if (status.ok()) status = Commit(group);
    for (Job& job : group) job.responder.Finish(status.ok() ? job.status : status);
  }
}

// Returns false when the thread must stop. The group stays empty if no call is waiting.
bool Committer::AwaitGroup(std::vector<Job>& group) {
  MutexLock lock(mutex_);
  const auto is_needed = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return stopping_ || must_flush_ || !waiting_.empty();
  };
  asleep_on_ = sched_getcpu();
  wake_.wait(mutex_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return is_needed() || (has_trash_ && failure_.ok());
  });
  if (!is_needed()) wake_.wait_for(mutex_, kPauseForReaders, is_needed);
  asleep_on_.reset();
  must_flush_ = false;
  for (; !waiting_.empty() && group.size() < kMaxGroupSize; waiting_.pop_front()) {
    group.push_back(std::move(waiting_.front()));
  }
  return !stopping_;
}

absl::Status Committer::Commit(std::vector<Job>& group) {
  Transaction& transaction = transaction_.emplace(tree_, ids_, absl::GetCurrentTimeNanos());
  std::unique_lock lock(tree_lock_);
  for (Job& job : group) job.status = job.operation(transaction);
  EmptyTrash(transaction, kTrashPerGroup);
  BeforeCommit(transaction);
  if (store_ != nullptr && (!transaction.empty() || datanodes_.NeedsCommit())) {
    store_->Stage(transaction);
    transaction.Undo();
    lock.unlock();
    store_->Stage(datanodes_.TakeChanges());
    if (const absl::Status synced = store_->Commit(); !synced.ok()) return Fail(synced);
    datanodes_.OnChangesStored();
    if (!transaction.empty()) datanodes_.AnnounceCommit();
    lock.lock();
    transaction.Redo();
  }
  AfterCommit(transaction);
  lock.unlock();
  transaction_.reset();
  return absl::OkStatus();
}

// Returns the error for the operations of the failed commit.
absl::Status Committer::Fail(const absl::Status& cause) {
  const MutexLock lock(mutex_);
  if (!store_->database().IsHeld()) {
    failure_ = NotLeadingError();
    return absl::UnavailableError(absl::StrCat("the NameNode no longer leads (", cause.message(),
                                               "), so this change may or may not have been made"));
  }
  failure_ = StoreFailed(cause, "so it takes no more changes");
  return StoreFailed(cause, "so this change is not made, though a restart may find it");
}

void Committer::BeforeCommit(const Transaction& transaction) {
  transaction.ForEachRemovedFile([this](const Node& file) { datanodes_.BeginRemoval(file); });
}

// A file loses copies only once its lower number is durable.
void Committer::AfterCommit(const Transaction& transaction) {
  transaction.ForEachWithNewReplicas([this](const Node& file) { datanodes_.UpdateReplicas(file); });
  transaction.ForEachRemovedFile(on_removed_);
  const bool has_trash = tree_.trash().has_entries();
  const MutexLock lock(mutex_);
  if (!std::exchange(has_trash_, has_trash) && has_trash) wake_.notify_one();
}

}  // namespace namenode
