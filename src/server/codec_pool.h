#pragma once

#include <cstddef>
#include <mutex>

#include "darpc/worker_pool.h"

namespace darpc::internal {

// The threads that parse, serialise and free a server's huge messages, so that its cores go on
// serving other clients. They start at first use. Any thread may call it.
class CodecPool {
 public:
  // A smaller message keeps a core for a few milliseconds at worst.
  static constexpr size_t kHugeMessage = size_t{1} << 20;

  // A lone connection holds nobody else up, but its core must still answer pings in time.
  static constexpr size_t kHugeMessageOfLoneConnection = size_t{8} << 20;

  explicit CodecPool(size_t threads) : threads_(threads) {}

  // Returns null if the threads cannot be started.
  const WorkerPool* workers();

 private:
  const size_t threads_;
  std::once_flag started_;
  absl::StatusOr<WorkerPool> workers_;
};

}  // namespace darpc::internal
