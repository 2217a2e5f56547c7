#include "tests/namenode/server/faulty_disk.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "rocksdb/env.h"
#include "rocksdb/file_system.h"

namespace namenode {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

class FaultyDisk::FileSystem final : public rocksdb::FileSystemWrapper {
 public:
  FileSystem() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "FaultyDisk"; }

  IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    const std::lock_guard lock(mutex);
    IOStatus status = Powered();
    if (status.ok()) status = target()->NewWritableFile(name, options, file, debug);
    if (!status.ok()) return status;
    synced[name] = 0;
    *file = std::make_unique<Writable>(*this, name, std::move(*file));
    return status;
  }

  // This goes through `NewWritableFile`, so that RocksDB's message log gets the faults too.
  IOStatus NewLogger(const std::string& name, const IOOptions& options,
                     std::shared_ptr<rocksdb::Logger>* logger, IODebugContext* debug) override {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): the wrapper's would go round this class.
    return rocksdb::FileSystem::NewLogger(name, options, logger, debug);
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    const std::lock_guard lock(mutex);
    if (!Powered().ok()) return Powered();
    synced.erase(to);
    if (const auto entry = synced.extract(from)) synced[to] = entry.mapped();
    return target()->RenameFile(from, to, options, debug);
  }

  IOStatus DeleteFile(const std::string& name, const IOOptions& options,
                      IODebugContext* debug) override {
    const std::lock_guard lock(mutex);
    if (!Powered().ok()) return Powered();
    synced.erase(name);
    return target()->DeleteFile(name, options, debug);
  }

  std::mutex mutex;
  Fault fault = Fault::kNone;
  std::function<void()> before_log_sync = [] {};
  std::map<std::string, uint64_t> synced;

 private:
  class Writable final : public rocksdb::FSWritableFileOwnerWrapper {
   public:
    Writable(FileSystem& files, std::string name, std::unique_ptr<rocksdb::FSWritableFile> file)
        : FSWritableFileOwnerWrapper(std::move(file)), files_(files), name_(std::move(name)) {}

    IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                    IODebugContext* debug) override {
      const std::lock_guard lock(files_.mutex);
      if (files_.fault == Fault::kFull) return IOStatus::NoSpace("No space left on device");
      if (!files_.Powered().ok()) return files_.Powered();
      written_ += data.size();
      return target()->Append(data, options, debug);
    }
    IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                    const rocksdb::DataVerificationInfo& /*info*/, IODebugContext* debug) override {
      return Append(data, options, debug);
    }

    IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
      std::unique_lock lock(files_.mutex);
      if (name_.ends_with(".log")) {
        const std::function<void()> hook = files_.before_log_sync;
        lock.unlock();
        hook();
        lock.lock();
      }
      if (files_.fault == Fault::kSyncFails) return IOStatus::IOError("Input/output error");
      if (files_.Powered().ok()) files_.synced[name_] = written_;
      return files_.Powered();
    }
    IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
      return Sync(options, debug);
    }

   private:
    FileSystem& files_;
    const std::string name_;
    uint64_t written_ = 0;
  };

  IOStatus Powered() const {
    return fault == Fault::kNoPower ? IOStatus::IOError("the power is off") : IOStatus::OK();
  }
};

FaultyDisk::FaultyDisk()
    : files_(std::make_shared<FileSystem>()), env_(rocksdb::NewCompositeEnv(files_)) {}

FaultyDisk::~FaultyDisk() = default;

void FaultyDisk::Set(Fault fault) {
  const std::lock_guard lock(files_->mutex);
  files_->fault = fault;
}

void FaultyDisk::BeforeLogSync(std::function<void()> hook) {
  const std::lock_guard lock(files_->mutex);
  files_->before_log_sync = std::move(hook);
}

void FaultyDisk::RestorePower(size_t garbage, size_t zeros) {
  const std::lock_guard lock(files_->mutex);
  for (const auto& [name, bytes] : std::exchange(files_->synced, {})) {
    std::filesystem::resize_file(name, bytes);
    if (!name.ends_with(".log")) continue;
    std::ofstream(name, std::ios::app) << std::string(garbage, '\x01') << std::string(zeros, '\0');
  }
  files_->fault = Fault::kNone;
}

}  // namespace namenode
