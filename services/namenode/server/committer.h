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
#include "services/namenode/server/cluster/datanode_manager.h"
#include "services/namenode/server/sharded_lock.h"
#include "services/namenode/server/store/store.h"
#include "services/namenode/server/tree/transaction.h"

namespace namenode {

// Applies every change to the tree, by group commit. The Leader owns it, and any thread may call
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

  // This is called under the tree's lock for each file that is durably removed.
  using OnRemoved = std::function<void(const Node& file)>;

  // `store` may be null.
  Committer(Tree& tree, ShardedLock& lock, IdAllocator& ids, Store* store,
            DatanodeManager& datanodes, OnRemoved on_removed);

  // No operation may be waiting when it is destroyed. It stores the datanodes' last changes.
  ~Committer();

  // Runs `operation` and answers the call with its status. The handler must return the result. The
  // operation may use the call's request and reply.
  absl::Status Submit(darpc::Context& context, Operation operation);

  // Has the DatanodeManager's changes stored soon, even if no operation comes.
  void Flush();

  // Returns why the store has failed, or OK. After a failure every operation fails too.
  absl::Status failure();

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
  absl::Status Fail(const absl::Status& cause);
  void BeforeCommit(const Transaction& transaction);
  void AfterCommit(const Transaction& transaction);

  Tree& tree_;
  ShardedLock& tree_lock_;
  IdAllocator& ids_;
  Store* const store_;
  DatanodeManager& datanodes_;
  const OnRemoved on_removed_;

  Mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Job> waiting_ ABSL_GUARDED_BY(mutex_);
  // The CPU on which the thread began to wait for work.
  std::optional<int> asleep_on_ ABSL_GUARDED_BY(mutex_);
  bool has_trash_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  bool must_flush_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);

  // A transaction that the store failed to commit is kept, since leases and blocks may point to its
  // nodes. Only `thread_` uses it.
  std::optional<Transaction> transaction_;
  std::thread thread_;
};

}  // namespace namenode
