#pragma once

#include "absl/container/flat_hash_set.h"
#include "darpc/internal/mutex.h"
#include "darpc/v1/statistics.pb.h"

namespace darpc::internal {

class Session;

// Lists one core's open connections, so that any thread can collect their statistics. A Reactor
// owns it. The core takes the lock only when a connection opens or ends.
class ConnectionRegistry {
 public:
  void Add(const Session& session);
  void Remove(const Session& session);

  // Adds the connections to `server`, and their totals to `core`.
  void Report(v1::ServerStatistics& server, v1::CoreStatistics& core) const;

 private:
  mutable Mutex mutex_;
  absl::flat_hash_set<const Session*> open_ ABSL_GUARDED_BY(mutex_);
  v1::Traffic closed_traffic_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace darpc::internal
