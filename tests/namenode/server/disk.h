#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace rocksdb {
class Env;
}

namespace namenode {

// The real file system for RocksDB, with faults. It knows how much of each file has been synced.
class FaultyDisk {
 public:
  enum class Fault { kNone, kFull, kSyncFails, kNoPower };

  FaultyDisk();
  ~FaultyDisk();

  rocksdb::Env* env() const { return env_.get(); }

  void Set(Fault fault);

  // Runs at the start of each sync of a log, on the thread that syncs.
  void BeforeLogSync(std::function<void()> hook);

  // After kNoPower, with the database closed: cuts each file back to what was synced, and then adds
  // `garbage` bytes to the log, as a torn write does, and the `zeros` that lay ahead of it.
  void RestorePower(size_t garbage, size_t zeros);

  class FileSystem;

 private:
  const std::shared_ptr<FileSystem> files_;
  const std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace namenode
