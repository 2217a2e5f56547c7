#pragma once

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "src/base/errors.h"
#include "src/base/fd.h"
#include "src/base/weak_set.h"
#include "src/transport/common/cluster.h"

namespace darpc::internal {

// Returns the Cluster of this kind on `loop`, and creates it with a new epoll set if there is none.
// Only the manager thread may call it.
template <typename Kind>
absl::StatusOr<std::shared_ptr<Kind>> SocketClusterFor(const std::shared_ptr<LoopInterface>& loop) {
  thread_local WeakSet<Kind> clusters;
  if (auto cluster = clusters.Find([&](const Kind& known) { return known.loop() == loop; })) {
    return cluster;
  }
  absl::StatusOr<Fd> epoll = CreateEpoll();
  DARPC_RETURN_IF_ERROR(epoll.status());
  return clusters.Add(std::shared_ptr<Kind>(new Kind(loop, *std::move(epoll))));
}

}  // namespace darpc::internal
