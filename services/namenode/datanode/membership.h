#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "darpc/darpc.h"
#include "services/namenode/datanode/address.h"
#include "services/namenode/datanode/block_store.h"
#include "services/namenode/datanode/datanode.h"
#include "services/namenode/datanode/deletion_log.h"
#include "services/namenode/proto/namenode.darpc.h"

namespace namenode {

// A datanode's side of the Registry protocol. It runs on a thread of its own, since freeing blocks
// waits for disks and clients. DataNode explains the public methods.
class Membership {
 public:
  // Checks the options, and begins to connect.
  static absl::StatusOr<std::unique_ptr<Membership>> Create(DataNodeOptions options);
  ~Membership() { Stop(); }

  const DataNodeOptions& options() const { return options_; }

  void Start(BlockStore& store, darpc::Server& server);
  bool AwaitInService(absl::Duration timeout);
  void AwaitFirstTry();
  void Stop();

 private:
  Membership(DataNodeOptions options, const darpc::Channel& channel);

  void Run();

  // One registration, from its start to the error that ends it. OK if it should register again.
  absl::Status Attend();
  absl::Status Register();
  absl::Status Accept(const RegisterRequest& request, const RegisterReply& reply);
  absl::StatusOr<DatanodeAddress> AddressToAdvertise();

  // Reports every block, before the first heartbeat.
  absl::Status ReportAll();

  // Reports one page, and frees the garbage in it if the NameNode keeps a history. Returns the
  // garbage that it has not freed. Moves `after` on, or at the end back to kNone.
  absl::StatusOr<std::vector<BlockId>> Report(BlockId& after, absl::Duration patience);

  // The steps after the answer to a heartbeat. The last gives the next heartbeat.
  void UpdateStanding(const HeartbeatReply& reply);
  void Follow(Position position);
  HeartbeatRequest Free(const HeartbeatReply& reply);

  // A failure is logged, and must not keep a full disk from being freed.
  void SavePosition() { store_->SavePosition(position_).IgnoreError(); }

  // Tells the log, the server's health and those who wait. Returns whether it was in service.
  bool SetStanding(const absl::Status& standing);

  // False if it has been stopped.
  bool Pause(absl::Duration duration);

  const DataNodeOptions options_;
  const darpc::Channel channel_;
  RegistryRpc::Stub registry_{channel_};
  BlockStore* store_ = nullptr;
  darpc::Server* server_ = nullptr;

  // These belong to the thread.
  Position position_;  // The last that a NameNode has given. The store's may be behind.
  bool namenode_keeps_history_ = false;
  std::string joined_as_;  // For the log.
  uint64_t orphans_logged_ = 0;
  DeletionLog deletions_{options_.log};

  // What a NameNode without a history did not know at the registration. If its store is an older
  // copy, it will issue these ids again, and free them when their writes fail.
  absl::flat_hash_set<BlockId> unproven_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<absl::Status> standing_;  // OK in service. Empty during the first try.
  bool stopped_ = false;

  std::thread thread_;
};

}  // namespace namenode
