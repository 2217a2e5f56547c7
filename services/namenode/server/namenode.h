#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "services/namenode/server/registry.h"
#include "services/namenode/server/service.h"

namespace namenode {

struct NameNodeOptions {
  // Empty to keep the namespace in memory alone.
  std::filesystem::path data_dir = {};

  // How many the server will have. With fewer, some wait for each other's lookups.
  size_t cores = 1;

  Admission admission = {};
  std::chrono::milliseconds lease_term = std::chrono::seconds(30);

  // Each is called from any thread, and must not block.
  darpc::LogSink log = [](darpc::LogLevel /*level*/, std::string_view /*line*/) {};
  std::function<void(const absl::Status& why)> on_store_failure = [](const absl::Status& /*why*/) {
  };

  // For tests.
  Clock clock = std::chrono::steady_clock::now;
  rocksdb::Env* env = nullptr;
};

// All of a NameNode but its darpc::Server, which it must outlive:
//
//   darpc::Server::Start(address, namenode->services(), {.hooks = namenode->hooks()});
class NameNode {
 public:
  // Blocks while it loads the store.
  static absl::StatusOr<std::unique_ptr<NameNode>> Open(NameNodeOptions options = {});

  std::vector<darpc::Service*> services() { return {&service_, &registry_}; }
  darpc::ServerHooks hooks() { return door_.hooks(); }

 private:
  // What exists before the first change can be made.
  struct Loaded {
    explicit Loaded(const NameNodeOptions& options);

    IdSource ids;
    History history;
    Tree tree;
    Datanodes datanodes;
    std::unique_ptr<Store> store;  // May be null.
  };

  NameNode(NameNodeOptions options, std::unique_ptr<Loaded> loaded);

  void OnRemoved(const Node& node);

  const std::unique_ptr<Loaded> loaded_;
  CoreLock lock_;
  Leases leases_;
  Door door_;
  Committer committer_;
  const Parts parts_;
  NameNodeService service_{parts_};
  RegistryService registry_{parts_};
};

}  // namespace namenode
