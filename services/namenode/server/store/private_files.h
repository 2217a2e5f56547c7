#pragma once

#include <memory>

namespace rocksdb {
class FileSystem;
}

namespace namenode {

// `base`, but each file that it makes is for its owner alone. RocksDB makes its files readable by
// everybody, and a library must not change the umask of its process.
std::shared_ptr<rocksdb::FileSystem> WithPrivateFiles(
    const std::shared_ptr<rocksdb::FileSystem>& base);

}  // namespace namenode
