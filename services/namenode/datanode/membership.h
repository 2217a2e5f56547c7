#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "darpc/darpc.h"
#include "services/namenode/datanode/address.h"
#include "services/namenode/datanode/block_store.h"
#include "services/namenode/datanode/datanode.h"
#include "services/namenode/namenode.darpc.h"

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

  // One registration, from its start to the error that ends it.
  absl::Status Attend();
  absl::Status Register();
  absl::StatusOr<DatanodeAddress> AddressToAdvertise();

  // Reports one page and frees its garbage. Moves `after` on, or at the end back to kNone.
  absl::Status Report(BlockId& after, absl::Duration patience);

  // Tells the log, the server's health and those who wait. Returns whether it was in service.
  bool SetStanding(const absl::Status& standing);

  // False if it has been stopped.
  bool Pause(absl::Duration duration);

  const DataNodeOptions options_;
  const darpc::Channel channel_;
  RegistryRpc::Stub registry_{channel_};
  BlockStore* store_ = nullptr;
  darpc::Server* server_ = nullptr;
  std::string joined_as_;  // For the log.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<absl::Status> standing_;  // OK in service. Empty during the first try.
  bool stopped_ = false;

  std::thread thread_;
};

}  // namespace namenode
