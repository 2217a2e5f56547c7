#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "darpc/darpc.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

class BlockStore;
class Membership;

struct DataNodeOptions {
  // One address, or those of all the NameNodes with commas between them.
  std::string namenode = {};

  // The capacity is in bytes, as `Footprint` counts them, and at least 4 KiB.
  uint64_t capacity = 0;

  // If it is empty, the blocks are kept in memory.
  std::filesystem::path data_dir = {};

  // The address at which clients reach the datanode; port 0 means the bound port. The default is
  // the server's address, with a wildcard replaced by the local address that routes to the
  // NameNode.
  std::string advertise = {};

  // The host name for the Greeting. The default is this machine's name.
  std::string host = {};

  // Options for the channel to the NameNode. The datanode sets the greeting, mode and back-off.
  darpc::ChannelOptions channel = {};

  // The sink is called from any thread, and must not block.
  darpc::LogSink log = [](darpc::LogLevel /*level*/, std::string_view /*line*/) {};

  // How often the next 4,096 blocks are reported to the NameNode, and its position is saved.
  absl::Duration report_interval = absl::Seconds(1);

  // The most memory blocks that one connection may be reading or writing.
  size_t max_grants = 32768;

  // Repairs read and fetch at most this many bytes a second, and so does the scrub.
  uint64_t repair_rate = 64 << 20;

  // The scrub checks every block once in this time, if the rate allows.
  absl::Duration scrub_interval = absl::Hours(7 * 24);
};

// Owns every part of a datanode except its darpc::Server, which it must outlive. Its owner starts
// and stops it from one thread.
//
//   auto server = darpc::Server::Start(address, node->services(), {.hooks = node->hooks()});
//   node->Start(*server);
//   ...
//   node->Stop();
class DataNode {
 public:
  // Blocks while it lists the data directory.
  static absl::StatusOr<std::unique_ptr<DataNode>> Open(DataNodeOptions options);
  ~DataNode();

  DatanodeId id() const;
  std::vector<darpc::Service*> services();
  darpc::ServerHooks hooks();

  // Starts registering and sending heartbeats, and keeps the server's health status current. Call
  // it once. `server` must be neither moved nor destroyed until `Stop`.
  void Start(darpc::Server& server);

  // Waits until the NameNode has put this datanode in service. Returns false after `timeout`.
  bool AwaitInService(absl::Duration timeout);

  // Blocks until the first attempt to register has succeeded or failed. Call it after `Start`.
  void AwaitFirstAttempt();

  // Leaves the NameNode. Blocks are served for as long as the server runs.
  void Stop();

 private:
  DataNode(std::unique_ptr<BlockStore> store, std::unique_ptr<Membership> membership);

  const std::unique_ptr<BlockStore> store_;
  const std::unique_ptr<Membership> membership_;
};

}  // namespace namenode
