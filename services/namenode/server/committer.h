#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "darpc/darpc.h"
#include "services/namenode/server/core_lock.h"
#include "services/namenode/server/store/store.h"
#include "services/namenode/server/tree/transaction.h"

namespace namenode {

// Makes every change to the tree. With a Store its thread takes the operations that are waiting as
// a group, in order, so that each is checked against those before it; syncs them together; and only
// then shows them to readers and answers. Without one they run at once, on the caller's thread.
// Either way that thread empties the trash, a little at a time. For any thread.
class Committer {
 public:
  // Runs under the tree's lock. If it fails, it must have made no edit.
  using Operation = absl::AnyInvocable<absl::Status(Transaction& transaction)>;

  struct Events {
    // Under the tree's lock, for a node that is gone for good.
    std::function<void(const Node& node)> removed;

    // Once, when the store fails. From then on every operation does.
    std::function<void(const absl::Status& why)> failed;
  };

  // `store` may be null.
  Committer(Tree& tree, CoreLock& lock, IdSource& ids, Store* store, Events events);

  // No operation may be waiting.
  ~Committer();

  // For a handler to return. The operation may use the call's request and reply.
  absl::Status Answer(darpc::Context& context, Operation operation);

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
  void Settle(const Transaction& transaction);

  Tree& tree_;
  CoreLock& tree_lock_;
  IdSource& ids_;
  Store* const store_;
  const Events events_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Job> waiting_;
  std::optional<int> asleep_on_;  // The CPU on which the thread began to wait for work.
  bool has_trash_;
  bool stopping_ = false;

  absl::Status failure_;  // The thread's own.
  std::thread thread_;
};

}  // namespace namenode
