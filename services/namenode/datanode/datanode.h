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
  std::string namenode = {};

  // In bytes, as `Footprint` counts them. At least 4 KiB.
  uint64_t capacity = 0;

  // Empty to keep the blocks in memory.
  std::filesystem::path data_dir = {};

  // Where clients reach it; port 0 stands for the port that is bound. Empty for the server's
  // address, in which a wildcard stands for the address of this machine that faces the NameNode.
  std::string advertise = {};

  // As in a Greeting. Empty for this machine's name.
  std::string host = {};

  // Towards the NameNode. The greeting, the mode and the back-off are the datanode's own.
  darpc::ChannelOptions channel = {};

  // Called from any thread, and must not block.
  darpc::LogSink log = [](darpc::LogLevel /*level*/, std::string_view /*line*/) {};

  // How often the next 4,096 blocks are reported to the NameNode, and its position is saved.
  absl::Duration report_interval = absl::Seconds(1);

  // The most memory blocks that one connection may be reading or writing.
  size_t max_grants = 32768;
};

// All of a datanode but its darpc::Server, which it must outlive:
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

  // Begins to register and send heartbeats, and keeps the server's health. Call it once. `server`
  // must be neither moved nor destroyed until `Stop`.
  void Start(darpc::Server& server);

  // Whether the NameNode has taken it into service in the present registration, within `timeout`.
  bool AwaitInService(absl::Duration timeout);

  // Blocks, after `Start`, until it has been in service or has a reason why not.
  void AwaitFirstTry();

  // Leaves the NameNode. Blocks are served for as long as the server runs.
  void Stop();

 private:
  DataNode(std::unique_ptr<BlockStore> store, std::unique_ptr<Membership> membership);

  const std::unique_ptr<BlockStore> store_;
  const std::unique_ptr<Membership> membership_;
};

}  // namespace namenode
