#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "services/namenode/namenode.pb.h"
#include "services/namenode/store/store.pb.h"
#include "services/namenode/store/watermark.h"
#include "services/namenode/tree/transaction.h"

namespace rocksdb {
class DB;
class Env;
class WriteBatch;
}  // namespace rocksdb

namespace namenode {

// A namespace in RocksDB. For one thread at a time; its methods block.
class Store {
 public:
  // Makes a store in `directory`, or fills the new `tree` and `ids` from the one there. A store
  // that is damaged, newer or in use is refused and left as it is. Tests may give RocksDB an `env`.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& directory,
                                                     Tree& tree, IdSource& ids,
                                                     rocksdb::Env* env = nullptr);
  ~Store();

  NamespaceId namespace_id() const { return NamespaceId{header_.namespace_id()}; }

  // Those that it had when it was opened.
  const std::vector<Datanode>& datanodes() const { return datanodes_; }

  // Each adds to what the next `Commit` writes. A transaction's changes must stand meanwhile.
  void Stage(const Transaction& transaction);
  void StageForgetting(DatanodeId datanode);

  // Writes all of that or none, and syncs it. After an error, a restart may find either.
  absl::Status Commit();

 private:
  Store(std::filesystem::path directory, Watermark watermark, IdSource& ids,
        const rocksdb::Env& env);

  static absl::StatusOr<Watermark> Lock(const std::filesystem::path& directory);
  absl::Status Load(Tree& tree);
  absl::Status ReadHeader(rocksdb::DB& database);
  absl::Status ReadRecords(rocksdb::DB& database, Tree& tree);
  absl::Status StartWriting(const Tree& tree);

  const std::filesystem::path directory_;
  Watermark watermark_;
  IdSource& ids_;
  stored::Header header_;
  std::vector<Datanode> datanodes_;
  const std::unique_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> database_;
  const std::unique_ptr<rocksdb::WriteBatch> batch_;
};

}  // namespace namenode
