#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "darpc/darpc.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/server/sharded_lock.h"
#include "services/namenode/server/store/store.h"
#include "services/namenode/server/tree/transaction.h"

namespace namenode {

// Applies every change to the tree, by group commit. The NameNode owns it, and any thread may call
// it.
//
// With a Store, its thread takes the waiting operations as a group and runs them in order, so that
// each sees the effects of those before it. It syncs the group once, and only then shows the
// changes to readers and answers the calls. Without a Store, an operation runs at once on the
// caller's thread. In both cases the Committer's thread empties the trash, a little at a time.
class Committer {
 public:
  // An operation runs under the tree's lock. If it fails, it must have made no edit.
  using Operation = absl::AnyInvocable<absl::Status(Transaction& transaction)>;

  struct Events {
    // Called under the tree's lock for each node that is durably removed.
    std::function<void(const Node& node)> removed;

    // Called when a group that changes the tree is durable, before its calls are answered.
    std::function<void()> changed;

    // Called once, when the store fails. Every later operation fails too.
    std::function<void(const absl::Status& why)> failed;
  };

  // `store` may be null.
  Committer(Tree& tree, ShardedLock& lock, IdAllocator& ids, Store* store, Events events);

  // No operation may be waiting when it is destroyed.
  ~Committer();

  // Runs `operation` and answers the call with its status. The handler must return the result. The
  // operation may use the call's request and reply.
  absl::Status Submit(darpc::Context& context, Operation operation);

 private:
  struct Job {
    Operation operation;
    darpc::Responder responder;
    absl::Status status = {};
  };

  void WakeFrom(int cpu);
  void Run();
  bool AwaitGroup(std::vector<Job>& group);
  absl::Status Commit(std::vector<Job>& group);
  void AfterCommit(const Transaction& transaction);

  Tree& tree_;
  ShardedLock& tree_lock_;
  IdAllocator& ids_;
  Store* const store_;
  const Events events_;

  Mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Job> waiting_ ABSL_GUARDED_BY(mutex_);
  // The CPU on which the thread began to wait for work.
  std::optional<int> asleep_on_ ABSL_GUARDED_BY(mutex_);
  bool has_trash_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  absl::Status failure_;  // Only `thread_` uses it.
  std::thread thread_;
};

}  // namespace namenode
