#include "services/namenode/server/store/zeroed_logs.h"

#include <fcntl.h>

#include <string>
#include <utility>

#include "rocksdb/file_system.h"
#include "services/namenode/common/file.h"

namespace namenode {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

// The commit that reaches the end of the zeros also syncs this many more.
constexpr uint64_t kZerosAtOnce = 256 << 10;

class ZeroedLog final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  ZeroedLog(std::unique_ptr<rocksdb::FSWritableFile> log, File same_file)
      : FSWritableFileOwnerWrapper(std::move(log)), file_(std::move(same_file)) {}

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  IODebugContext* debug) override {
    IOStatus status = target()->Append(data, options, debug);
    if (status.ok()) ZeroFrom(target()->GetFileSize(options, debug));
    return status;
  }

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*info*/, IODebugContext* debug) override {
    return Append(data, options, debug);
  }

 private:
  void ZeroFrom(uint64_t end) {
    if (end < zeroed_) return;
    zeroed_ = (end / kZerosAtOnce + 1) * kZerosAtOnce;
    file_.WriteAt(end, std::string(zeroed_ - end, '\0')).IgnoreError();  // Only speed is lost.
  }

  const File file_;
  uint64_t zeroed_ = 0;
};

class ZeroedLogs final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "ZeroedLogs"; }

  IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    IOStatus status = target()->NewWritableFile(name, options, file, debug);
    if (!status.ok() || !name.ends_with(".log")) return status;
    if (absl::StatusOr<File> same_file = File::Open(name, O_WRONLY); same_file.ok()) {
      *file = std::make_unique<ZeroedLog>(std::move(*file), *std::move(same_file));
    }
    return status;
  }
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> WithZeroedLogs(
    const std::shared_ptr<rocksdb::FileSystem>& base) {
  return std::make_shared<ZeroedLogs>(base);
}

}  // namespace namenode
