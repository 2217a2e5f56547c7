#include "src/base/blocking_pool.h"

#include <chrono>
#include <condition_variable>
#include <deque>

#include "darpc/internal/mutex.h"
#include "src/base/fork.h"
#include "src/base/thread.h"

namespace darpc::internal {
namespace {

constexpr std::chrono::seconds kIdleThreadLifetime(10);

class BlockingPool {
 public:
  absl::Status Run(Closure work) {
    const MutexLock lock(mutex_);
    if (idle_threads_ <= waiting_.size()) {
      absl::Status started = StartDetachedThread("darpc-blocking", [this] { Serve(); });
      if (!started.ok()) return started;
      ++idle_threads_;
    }
    waiting_.push_back(std::move(work));
    has_work_.notify_one();
    return absl::OkStatus();
  }

 private:
  void Serve() {
    const auto has_work = [this]()
                              ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !waiting_.empty(); };
    MutexLock lock(mutex_);
    while (has_work_.wait_for(mutex_, kIdleThreadLifetime, has_work)) {
      Closure work = std::move(waiting_.front());
      waiting_.pop_front();
      --idle_threads_;
      lock.Unlock();
      std::exchange(work, {})();
      lock.Lock();
      ++idle_threads_;
    }
    --idle_threads_;
  }

  Mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<Closure> waiting_ ABSL_GUARDED_BY(mutex_);
  size_t idle_threads_ ABSL_GUARDED_BY(mutex_) = 0;  // There is one for each entry of `waiting_`.
};

}  // namespace

absl::Status RunBlocking(Closure work) { return PerProcess<BlockingPool>().Run(std::move(work)); }

}  // namespace darpc::internal
