#include "services/namenode/server/store/private_files.h"

#include <sys/stat.h>

#include <string>

#include "rocksdb/file_system.h"
#include "services/namenode/common/file.h"

namespace namenode {
namespace {

class PrivateFiles final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "PrivateFiles"; }

  rocksdb::IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* file,
                                    rocksdb::IODebugContext* debug) override {
    return Restrict(name, target()->NewWritableFile(name, options, file, debug));
  }

  rocksdb::IOStatus LockFile(const std::string& name, const rocksdb::IOOptions& options,
                             rocksdb::FileLock** lock, rocksdb::IODebugContext* debug) override {
    return Restrict(name, target()->LockFile(name, options, lock, debug));
  }

 private:
  // chmod fails on a file system without modes, where the store must still work.
  static rocksdb::IOStatus Restrict(const std::string& name, rocksdb::IOStatus made) {
    if (made.ok()) chmod(name.c_str(), kFileMode);
    return made;
  }
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> WithPrivateFiles(
    const std::shared_ptr<rocksdb::FileSystem>& base) {
  return std::make_shared<PrivateFiles>(base);
}

}  // namespace namenode
