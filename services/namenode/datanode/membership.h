#pragma once

#include <condition_variable>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "darpc/darpc.h"
#include "darpc/namenode/namenode.darpc.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/datanode/address.h"
#include "services/namenode/datanode/block_store.h"
#include "services/namenode/datanode/datanode.h"
#include "services/namenode/datanode/deletion_log.h"
#include "services/namenode/datanode/repairer.h"

namespace namenode {

// A datanode's side of the Registry protocol: it registers, reports blocks, sends heartbeats and
// frees blocks. It runs its own thread, since freeing waits for disks and clients. The DataNode
// owns it, and documents the public methods.
class Membership {
 public:
  // Checks the options, and begins to connect.
  static absl::StatusOr<std::unique_ptr<Membership>> Create(DataNodeOptions options);
  ~Membership() { Stop(); }

  const DataNodeOptions& options() const { return options_; }

  void Start(BlockStore& store, darpc::Server& server);
  bool AwaitInService(absl::Duration timeout);
  void AwaitFirstAttempt();
  void Stop();

 private:
  Membership(DataNodeOptions options, const darpc::Channel& channel);

  void Run();

  // Runs one registration until an error ends it. Returns OK if the datanode should just register
  // again.
  absl::Status RunRegistration();
  absl::Status CheckStorage();
  absl::Status Register();
  absl::Status JoinNamespace(const RegisterRequest& request, const RegisterReply& reply);
  absl::StatusOr<DatanodeAddress> AddressToAdvertise();

  // Reports every block, before the first heartbeat.
  absl::Status ReportAll();

  // Reports one page of blocks, and frees the garbage in it if the NameNode keeps a history.
  // Returns the garbage that it has not freed. Advances `after`, which becomes kNone after the last
  // page.
  absl::StatusOr<std::vector<BlockId>> Report(BlockId& after);

  // These handle a heartbeat's reply. The first `Free` returns the next heartbeat.
  void UpdateServiceStatus(const HeartbeatReply& reply);
  void UpdatePosition(Position position);
  HeartbeatRequest Free(const HeartbeatReply& reply);
  std::vector<BlockId> Free(std::span<const BlockId> blocks, BlockStore::OnDeleted deleted);

  // The store logs a failure, which must not stop the freeing of blocks on a full disk.
  void SavePosition() { store_->SavePosition(position_).IgnoreError(); }

  // Updates the log, the server's health and any waiters. Returns whether the datanode was in
  // service before.
  bool SetServiceStatus(const absl::Status& status);

  // Sleeps, and returns false if `Stop` has been called.
  bool Pause(absl::Duration duration);

  const DataNodeOptions options_;
  const darpc::Channel channel_;
  RegistryRpc::Stub registry_{channel_};
  BlockStore* store_ = nullptr;
  darpc::Server* server_ = nullptr;

  // Only `thread_` uses these.
  Position position_;  // The last position from a NameNode. The saved position may be older.
  NamespaceId namespace_id_ = NamespaceId::kNone;
  bool namenode_keeps_history_ = false;
  std::optional<Repairer> repairer_;
  std::string joined_as_;  // For the log.
  bool has_logged_orphans_ = false;
  DeletionLog deletions_{options_.log};

  // The blocks that a NameNode without a history did not know at registration. If its store is an
  // older copy, it will issue these ids again and free them when their writes fail, so they are
  // never deleted.
  absl::flat_hash_set<BlockId> unproven_;

  Mutex mutex_;
  std::condition_variable_any changed_;
  // It is OK while the datanode is in service, and empty during the first attempt.
  std::optional<absl::Status> service_status_ ABSL_GUARDED_BY(mutex_);
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread thread_;
};

}  // namespace namenode
