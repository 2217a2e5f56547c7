#pragma once

#include <memory>
#include <optional>
#include <string>

#include "services/namenode/common/messages.h"
#include "services/namenode/server/backup_sessions.h"
#include "services/namenode/server/cluster/datanode_manager.h"
#include "services/namenode/server/committer.h"
#include "services/namenode/server/lease_manager.h"
#include "services/namenode/server/options.h"
#include "services/namenode/server/reader_table.h"
#include "services/namenode/server/sharded_lock.h"
#include "services/namenode/server/stat_batcher.h"
#include "services/namenode/server/store/store.h"

namespace namenode {

// Everything with which a NameNode serves the namespace, for one run. The NameNode shares its
// ownership with the connections that it serves, and any thread may call it.
class Leader {
 public:
  // Blocks while it loads `database`, which is null for a namespace in memory. `complete_run` is as
  // in `Store::Open`.
  static absl::StatusOr<std::shared_ptr<Leader>> Open(const NameNodeOptions& options,
                                                      std::unique_ptr<Database> database,
                                                      RunId complete_run = RunId::kNone);

  // Returns the Leader that must answer a call, or why this NameNode cannot. No other NameNode has
  // taken over by the time the call arrived, so the answer is not stale.
  static absl::StatusOr<Leader*> Of(const darpc::Context& context) {
    const PeerInfo& peer = PeerInfo::Of(context);
    if (peer.leader == nullptr) return peer.why_no_leader;
    if (!peer.leader->IsCurrent()) return NotLeadingError();
    return peer.leader.get();
  }

  // Once it has returned false, another NameNode may have taken over, and it always does.
  bool IsCurrent() const { return store_ == nullptr || store_->database().IsHeld(); }

  NamespaceId namespace_id() const { return namespace_id_; }
  RunId run() const { return history_.position().run; }

  // Read the tree under `lock`, and change it through `committer`.
  const Tree& tree() const { return tree_; }
  ShardedLock& lock() { return lock_; }
  Committer& committer() { return *committer_; }

  BackupSessions& backups() { return backups_; }
  DatanodeManager& datanodes() { return datanodes_; }
  LeaseManager& leases() { return leases_; }
  ReaderTable& readers() { return readers_; }
  StatBatcher& stats() { return stats_; }

  void AddPeer(ClientId peer) { leases_.AddClient(peer); }

  // Ends the peer's leases, readers, backup and registration.
  void RemovePeer(ClientId peer);

  // Fills in all but the numbers of clients and leases.
  Usage GetUsage();

  // Does a bounded amount of the work that no call asks for, and returns whether more is ready.
  bool RunChores();

 private:
  Leader(const NameNodeOptions& options, std::unique_ptr<Database> database,
         darpc::WorkerPool backup_worker);

  absl::Status Start(RunId complete_run);

  const std::string name_;
  IdAllocator ids_;
  History history_;
  Tree tree_;
  const std::unique_ptr<Store> store_;  // May be null.
  NamespaceId namespace_id_ = NamespaceId::kNone;
  ShardedLock lock_;
  DatanodeManager datanodes_;
  LeaseManager leases_;
  ReaderTable readers_;
  BackupSessions backups_;
  StatBatcher stats_;
  std::optional<Committer> committer_;  // It starts once the tree is loaded.
};

}  // namespace namenode
