#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "darpc/log.h"
#include "services/namenode/server/admission.h"
#include "services/namenode/server/clock.h"

namespace rocksdb {
class Env;
}

namespace namenode {

// Returns half of the memory that the process may use, after an allowance for its code and threads.
uint64_t DefaultNamespaceSize();

struct NameNodeHealth {
  bool operator==(const NameNodeHealth&) const = default;

  // This is an error if the NameNode does not lead, takes no changes, or has unreadable blocks.
  absl::Status server = {};

  // This is an error if a datanode is out of service or has orphans, or a block is short of copies.
  absl::Status datanodes = {};
};

struct NameNodeOptions {
  // The namespace is kept in RocksDB in this directory, or else in the PostgreSQL database of this
  // URL. If both are empty, it is kept only in memory.
  std::filesystem::path data_dir = {};
  std::string store_url = {};

  // This names the NameNode to operators, and to the others that share its database.
  std::string name = "a NameNode";

  // The number of the server's cores. If it is too low, cores wait for each other's lookups.
  size_t cores = 1;

  // The tree may grow until it takes this much memory.
  uint64_t max_namespace_size = DefaultNamespaceSize();

  AdmissionOptions admission = {};
  std::chrono::milliseconds lease_term = std::chrono::seconds(30);

  // The blocks of a datanode that has been down for this long are copied again.
  std::chrono::milliseconds repair_after = std::chrono::minutes(10);

  // A leader that has not renewed its term for this long stops, and a standby takes over.
  std::chrono::milliseconds leader_timeout = std::chrono::seconds(3);

  // These callbacks run on any thread, and must not block. The second runs at each change.
  darpc::LogSink log = [](darpc::LogLevel /*level*/, std::string_view /*line*/) {};
  std::function<void(const NameNodeHealth& health)> on_health =
      [](const NameNodeHealth& /*health*/) {};

  // For tests.
  Clock clock = std::chrono::steady_clock::now;
  rocksdb::Env* env = nullptr;
  bool fenced = true;
};

}  // namespace namenode
