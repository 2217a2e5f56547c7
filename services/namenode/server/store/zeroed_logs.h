#pragma once

#include <memory>

namespace rocksdb {
class FileSystem;
}

namespace namenode {

// Wraps `base` so that zeros are written ahead of the end of each write-ahead log. A sync then
// seldom has to record a new size or new blocks, which costs the file system an extra write.
// RocksDB treats zeros as padding, so it still reads the log after a crash.
//
// RocksDB's own options do not help: `fallocate` still leaves each block to be marked as written,
// and logs are not recycled under point-in-time recovery.
std::shared_ptr<rocksdb::FileSystem> WithZeroedLogs(
    const std::shared_ptr<rocksdb::FileSystem>& base);

}  // namespace namenode
