#pragma once

#include <mutex>

#include "absl/container/flat_hash_set.h"
#include "darpc/v1/statistics.pb.h"

namespace darpc::internal {

class Session;

// The open connections of one core, for another thread to count. The core takes the lock only when
// one opens or ends.
class ConnectionRegistry {
 public:
  void Add(const Session& session);
  void Remove(const Session& session);

  // Adds its connections to `server`, and their totals to `core`.
  void Report(v1::ServerStatistics& server, v1::CoreStatistics& core) const;

 private:
  mutable std::mutex mutex_;
  absl::flat_hash_set<const Session*> open_;
  v1::Traffic closed_traffic_;
};

}  // namespace darpc::internal
