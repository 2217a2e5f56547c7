#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/server/options.h"

namespace namenode {

// Turns the NameNode's state into its health, and logs what an operator has to know. The NameNode
// owns it, and calls it on one thread at a time.
class HealthMonitor {
 public:
  explicit HealthMonitor(const NameNodeOptions& options) : options_(options) {}

  // Until the cluster `has_settled` after a start, nothing about it is logged.
  void OnLeading(const Usage& usage, const absl::Status& store_failure, bool has_settled);
  void OnStandingBy(const absl::Status& why);

 private:
  void Publish(const NameNodeHealth& health);
  void LogDatanodes(const Usage& usage);
  void LogBlocks(std::vector<std::string> problems);

  const NameNodeOptions& options_;
  std::optional<NameNodeHealth> published_;

  // These are what the log has said.
  bool has_logged_failure_ = false;
  std::set<DatanodeId> down_;
  std::vector<std::string> block_problems_;
  std::chrono::steady_clock::time_point quiet_until_;
};

}  // namespace namenode
