#pragma once

#include <chrono>
#include <condition_variable>
#include <thread>

#include "services/namenode/datanode/block_store.h"
#include "services/namenode/datanode/datanode.h"

namespace namenode {

// Reads one block after another, slowly and without end, and marks those that are damaged. It has a
// thread of its own. The Membership owns it, and tells the NameNode of the marks.
class Scrubber {
 public:
  Scrubber(const DataNodeOptions& options, BlockStore& store)
      : options_(options), store_(store), thread_([this] { Run(); }) {}
  ~Scrubber();

 private:
  void Run();

  // Both return false once the Scrubber is being destroyed.
  bool Pause(absl::Duration duration);
  bool AwaitTurnOf(StoredBlock block);

  void Check(BlockId id);

  const DataNodeOptions& options_;
  BlockStore& store_;

  Mutex mutex_;
  std::condition_variable_any wake_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace namenode
