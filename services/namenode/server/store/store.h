#pragma once

#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "services/namenode/proto/namenode.pb.h"
#include "services/namenode/server/store/history.h"
#include "services/namenode/server/store/store.pb.h"
#include "services/namenode/server/store/tombstones.h"
#include "services/namenode/server/store/watermark.h"
#include "services/namenode/server/tree/transaction.h"

namespace rocksdb {
class DB;
class Env;
class WriteBatch;
}  // namespace rocksdb

namespace namenode {

class TreeLoader;

// A namespace in RocksDB. For one thread at a time; its methods block.
class Store {
 public:
  // Makes a store in `directory`, or fills the new `tree`, `ids` and `history` from the one there.
  // Its first commit begins a run, and brings an older format up to date. A store that is damaged,
  // newer or in use is refused and left as it is. Tests may give RocksDB an `env`.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& directory,
                                                     Tree& tree, IdSource& ids, History& history,
                                                     rocksdb::Env* env = nullptr);

  // Commits what is left in the queue of tombstones.
  ~Store();

  NamespaceId namespace_id() const { return NamespaceId{header_.namespace_id()}; }
  bool has_had_disk() const { return header_.has_had_disk(); }

  // Those that it had when it was opened.
  const std::vector<Datanode>& datanodes() const { return datanodes_; }
  std::vector<std::pair<Replica, Tombstone>> TakeTombstones() { return std::move(tombstones_); }

  // Any thread may use the queue.
  TombstoneQueue& tombstone_queue() { return tombstone_queue_; }

  // Each adds to what the next `Commit` writes. A transaction's changes must stand meanwhile. Each
  // block of a file that it removes gets a tombstone.
  void Stage(const Transaction& transaction);
  void StageForgetting(DatanodeId datanode);

  // Writes all of that or none, and syncs it. After an error, a restart may find either.
  absl::Status Commit();

 private:
  Store(std::filesystem::path directory, Watermark watermark, IdSource& ids, History& history,
        const rocksdb::Env& env);

  static absl::StatusOr<Watermark> Lock(const std::filesystem::path& directory);
  absl::Status Load(Tree& tree);
  absl::Status ReadHeader(rocksdb::DB& database);
  absl::Status ReadRecords(rocksdb::DB& database, Tree& tree);
  absl::Status ReadRecord(std::string_view key, std::string_view value, TreeLoader& loader);
  absl::Status StartWriting(const Tree& tree);
  void StageNewRun();
  void StageQueuedTombstones();
  void NoteClassOf(const Datanode& datanode);

  const std::filesystem::path directory_;
  Watermark watermark_;
  IdSource& ids_;
  History& history_;
  int format_ = 0;  // As it was found. Zero for a new store.
  stored::Header header_;
  std::vector<Datanode> datanodes_;
  std::vector<std::pair<Replica, Tombstone>> tombstones_;
  TombstoneQueue tombstone_queue_;
  bool writable_ = false;  // Whether the last commit has succeeded.
  const std::unique_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> database_;
  const std::unique_ptr<rocksdb::WriteBatch> batch_;
};

}  // namespace namenode
