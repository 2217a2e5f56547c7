#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "services/namenode/server/store/cluster_records.h"
#include "services/namenode/server/store/database.h"
#include "services/namenode/server/store/history.h"
#include "services/namenode/server/store/records.h"
#include "services/namenode/server/tree/transaction.h"

namespace namenode {

// Keeps a namespace in a Database. The Leader owns it. Its methods block, and only one thread may
// call them at a time.
class Store {
 public:
  // `ids` and `history` must be new.
  Store(std::unique_ptr<Database> database, IdAllocator& ids, History& history)
      : database_(std::move(database)), ids_(ids), history_(history) {}

  // Creates a namespace, or fills the new `tree` from an existing one and returns its other
  // records. Then it begins a run, in a commit that also migrates an older format. A store that is
  // damaged or newer is refused and left unchanged. If the caller knows that the database has every
  // commit of some run, it names that run.
  absl::StatusOr<ClusterRecords> Open(Tree& tree, RunId complete_run);

  // Any thread may use this.
  const Database& database() const { return *database_; }

  NamespaceId namespace_id() const { return NamespaceId{header_.fields.namespace_id()}; }
  bool has_had_disk() const { return header_.fields.has_had_disk(); }

  // These add to the next `Commit`. The transaction's changes must be applied to the tree.
  void Stage(const Transaction& transaction);
  void Stage(const ClusterRecords& changes);

  // Atomically writes and syncs what is staged. After an error, a restart may find all of it or
  // none.
  absl::Status Commit();

 private:
  absl::Status Load(Tree& tree, ClusterRecords& cluster);
  void StageMigration(const ClusterRecords& cluster);
  void StageNewRun(RunId complete_run);

  const std::unique_ptr<Database> database_;
  IdAllocator& ids_;
  History& history_;
  StoreHeader header_;
  Database::Batch batch_;
};

}  // namespace namenode
