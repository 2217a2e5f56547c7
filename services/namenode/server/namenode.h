#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "services/namenode/server/clock.h"
#include "services/namenode/server/registry_service.h"
#include "services/namenode/server/service.h"

namespace namenode {

// Returns half of the memory that the process may use, after an allowance for its code and threads.
uint64_t DefaultNamespaceSize();

struct NameNodeOptions {
  // If it is empty, the namespace is kept only in memory.
  std::filesystem::path data_dir = {};

  // The number of the server's cores. If it is too low, cores wait for each other's lookups.
  size_t cores = 1;

  // The tree may grow until it takes this much memory.
  uint64_t max_namespace_size = DefaultNamespaceSize();

  AdmissionOptions admission = {};
  std::chrono::milliseconds lease_term = std::chrono::seconds(30);

  // These callbacks run on any thread, and must not block.
  darpc::LogSink log = [](darpc::LogLevel /*level*/, std::string_view /*line*/) {};
  std::function<void(const absl::Status& why)> on_store_failure = [](const absl::Status& /*why*/) {
  };

  // For tests.
  Clock clock = std::chrono::steady_clock::now;
  rocksdb::Env* env = nullptr;
};

// Owns every part of a NameNode except its darpc::Server, which it must outlive. The server calls
// it on any core.
//
//   darpc::Server::Start(address, namenode->services(), {.hooks = namenode->hooks()});
class NameNode {
 public:
  // Blocks while it loads the store.
  static absl::StatusOr<std::unique_ptr<NameNode>> Open(NameNodeOptions options = {});

  std::vector<darpc::Service*> services() { return {&service_, &registry_}; }
  darpc::ServerHooks hooks() { return admission_.hooks(); }

 private:
  // The state that is loaded from the store before the first change can be made.
  struct LoadedState {
    explicit LoadedState(const NameNodeOptions& options);

    IdAllocator ids;
    History history;
    Tree tree;
    DatanodeManager datanodes;
    std::unique_ptr<Store> store;  // May be null.
  };

  NameNode(NameNodeOptions options, std::unique_ptr<LoadedState> loaded);

  void OnRemoved(const Node& node);

  const std::unique_ptr<LoadedState> loaded_;
  ShardedLock lock_;
  LeaseManager leases_;
  Admission admission_;
  Committer committer_;
  const Components components_;
  NameNodeService service_{components_};
  RegistryService registry_{components_};
};

}  // namespace namenode
