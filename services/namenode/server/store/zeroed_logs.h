#pragma once

#include <memory>

namespace rocksdb {
class FileSystem;
}

namespace namenode {

// `base`, but with zeros written ahead of the end of each write-ahead log. A sync then seldom has
// to record a new size or new blocks, which costs the file system a write of its own. RocksDB takes
// zeros for padding, so a log that a crash leaves so is read as any other.
//
// RocksDB's own cures do not serve: `fallocate` leaves each block to be marked as written, and it
// recycles no logs under point-in-time recovery.
std::shared_ptr<rocksdb::FileSystem> WithZeroedLogs(
    const std::shared_ptr<rocksdb::FileSystem>& base);

}  // namespace namenode
