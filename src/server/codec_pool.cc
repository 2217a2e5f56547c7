#include "src/server/codec_pool.h"

namespace darpc::internal {

const WorkerPool* CodecPool::workers() {
  std::call_once(started_, [this] {
    workers_ = WorkerPool::Start({.threads = static_cast<int>(threads_), .max_queued = 1 << 20});
  });
  return workers_.ok() ? &*workers_ : nullptr;
}

}  // namespace darpc::internal
