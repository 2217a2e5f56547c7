#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace rocksdb {
class Env;
}

namespace namenode {

// A RocksDB environment that injects faults into the real file system, and tracks how much of each
// file has been synced. Any thread may call it.
class FaultyDisk {
 public:
  enum class Fault { kNone, kFull, kSyncFails, kNoPower };

  FaultyDisk();
  ~FaultyDisk();

  rocksdb::Env* env() const { return env_.get(); }

  void Set(Fault fault);

  // Runs at the start of each sync of a log, on the thread that syncs.
  void BeforeLogSync(std::function<void()> hook);

  // Cuts each file back to what was synced. Then appends `garbage` bytes to the log, as a torn
  // write does, followed by `zeros` zeros. Call it after kNoPower, with the database closed.
  void RestorePower(size_t garbage, size_t zeros);

  class FileSystem;

 private:
  const std::shared_ptr<FileSystem> files_;
  const std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace namenode
