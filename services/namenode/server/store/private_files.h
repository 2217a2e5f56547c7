#pragma once

#include <memory>

namespace rocksdb {
class FileSystem;
}

namespace namenode {

// Wraps `base` so that only their owner can access the files that it creates. RocksDB makes its
// files readable by everybody, and a library must not change the umask of its process.
std::shared_ptr<rocksdb::FileSystem> WithPrivateFiles(
    const std::shared_ptr<rocksdb::FileSystem>& base);

}  // namespace namenode
