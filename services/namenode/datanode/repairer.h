#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <span>
#include <thread>
#include <vector>

#include "darpc/namenode/namenode.darpc.h"
#include "services/namenode/datanode/block_fetcher.h"
#include "services/namenode/datanode/block_store.h"
#include "services/namenode/datanode/datanode.h"

namespace namenode {

// Carries out the NameNode's Repairs at a bounded rate, on threads of its own, and reports how each
// has ended. The Membership owns it, and calls it on its thread.
class Repairer {
 public:
  Repairer(const DataNodeOptions& options, BlockStore& store, const darpc::Channel& namenode);
  ~Repairer();

  void Add(NamespaceId namespace_id, const Repair& repair);

  // Once these return, none of those repairs will store a block. Otherwise a block could appear
  // after it has been freed, or after a new NameNode has had the report of all blocks.
  void Cancel(std::span<const BlockId> blocks);
  void CancelAll();

 private:
  struct Job {
    enum class State { kWaiting, kRunning, kStoring, kCancelled };

    BlockId block() const { return BlockId{repair.block().id()}; }

    const NamespaceId namespace_id;
    const Repair repair;
    State state = State::kWaiting;
  };

  void CancelIf(absl::FunctionRef<bool(const Job& job)> test);
  void Work();
  void Run(Job& job);
  absl::Status RepairBlock(Job& job, RepairResult& result);
  absl::StatusOr<darpc::Buffer> FetchGoodCopy(const Job& job, RepairResult& result);
  absl::Status StoreUnlessCancelled(Job& job, const darpc::Buffer& stored);

  // Returns false if the job is cancelled first.
  bool WaitUntil(const Job& job, std::chrono::steady_clock::time_point when);

  const DataNodeOptions& options_;
  BlockStore& store_;
  const RegistryRpc::Stub registry_;
  BlockFetcher fetcher_;

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Job> jobs_ ABSL_GUARDED_BY(mutex_);  // The mutex guards each job's state too.
  std::chrono::steady_clock::time_point next_start_ ABSL_GUARDED_BY(mutex_);
  std::chrono::steady_clock::time_point quiet_until_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> workers_;
};

}  // namespace namenode
