// `OpenedInto(owner)` is the argument through which RocksDB returns a database that it has opened.
#pragma once

#include <memory>

#include "rocksdb/db.h"
#include "rocksdb/version.h"

namespace namenode {

// RocksDB 11 returns a database only through a unique_ptr, and Debian's only through a plain
// pointer.
#if ROCKSDB_MAJOR >= 10
inline std::unique_ptr<rocksdb::DB>* OpenedInto(std::unique_ptr<rocksdb::DB>& owner) {
  return &owner;
}
#else
class OpenedInto {
 public:
  explicit OpenedInto(std::unique_ptr<rocksdb::DB>& owner) : owner_(owner) {}
  ~OpenedInto() { owner_.reset(opened_); }

  operator rocksdb::DB**() { return &opened_; }  // NOLINT(google-explicit-constructor)

 private:
  std::unique_ptr<rocksdb::DB>& owner_;
  rocksdb::DB* opened_ = nullptr;
};
#endif

}  // namespace namenode
