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

// Keeps a namespace in RocksDB. The NameNode owns it. Its methods block, and only one thread may
// call them at a time.
class Store {
 public:
  // Creates a store in `directory`, or fills the new `tree`, `ids` and `history` from an existing
  // store. The first commit begins a run, and upgrades an older format. A store that is damaged,
  // newer or in use is refused and left unchanged. Tests may give RocksDB an `env`.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& directory,
                                                     Tree& tree, IdAllocator& ids, History& history,
                                                     rocksdb::Env* env = nullptr);

  // Commits what is left in the queue of tombstones.
  ~Store();

  NamespaceId namespace_id() const { return NamespaceId{header_.namespace_id()}; }
  bool has_had_disk() const { return header_.has_had_disk(); }

  // These return the records that the store had when it was opened.
  const std::vector<Datanode>& datanodes() const { return datanodes_; }
  std::vector<std::pair<Replica, Tombstone>> TakeTombstones() { return std::move(tombstones_); }

  // Any thread may use the queue.
  TombstoneQueue& tombstone_queue() { return tombstone_queue_; }

  // These add to the next `Commit`. The transaction's changes must be applied to the tree during
  // `Stage`, which gives a tombstone to each block of a removed file.
  void Stage(const Transaction& transaction);
  void StageDatanodeRemoval(DatanodeId datanode);

  // Atomically writes and syncs what is staged. After an error, a restart may find all of it or
  // none.
  absl::Status Commit();

 private:
  Store(std::filesystem::path directory, Watermark watermark, IdAllocator& ids, History& history,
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
  IdAllocator& ids_;
  History& history_;
  int format_ = 0;  // The format before any upgrade, or zero for a new store.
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
