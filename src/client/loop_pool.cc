#include "src/client/loop_pool.h"

#include <atomic>
#include <deque>

#include "src/base/errors.h"
#include "src/base/fork.h"
#include "src/base/thread.h"
#include "src/loop/dedicated_driver.h"
#include "src/loop/shared_driver.h"

namespace darpc::internal {
namespace {

struct PooledLoop {
  PooledLoop(ClientMode its_mode, const PollOptions& poll, std::shared_ptr<Loop> started)
      : mode(its_mode), options(poll), loop(std::move(started)) {}

  const ClientMode mode;
  const PollOptions options;
  const std::shared_ptr<Loop> loop;
  std::atomic<int> users = 0;
};

struct LoopPool {
  Mutex mutex;
  std::deque<PooledLoop> loops ABSL_GUARDED_BY(mutex);
};

absl::StatusOr<std::shared_ptr<Loop>> StartActiveLoop(const PollOptions& options) {
  auto loop = DedicatedDriver::CreateLoop(DedicatedDriver::Role::kActiveClient, options);
  DARPC_RETURN_IF_ERROR(loop.status());
  DARPC_RETURN_IF_ERROR(StartDetachedThread(
      "darpc-active", [kept = *loop] { DedicatedDriver::Run(*kept, [] { return false; }); }));
  return loop;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Loop>> LeaseClientLoop(ClientMode mode, const PollOptions& options) {
  LoopPool& pool = PerProcess<LoopPool>();
  const MutexLock lock(pool.mutex);
  PooledLoop* best = nullptr;
  size_t count = 0;
  for (PooledLoop& pooled : pool.loops) {
    if (pooled.mode != mode || pooled.options != options) continue;
    ++count;
    if (best == nullptr || pooled.users < best->users) best = &pooled;
  }
  if (best == nullptr || (best->users > 0 && count < AllowedCpus().size())) {
    auto loop =
        mode == ClientMode::kActive ? StartActiveLoop(options) : SharedDriver::StartLoop(options);
    DARPC_RETURN_IF_ERROR(loop.status());
    best = &pool.loops.emplace_back(mode, options, *std::move(loop));
  }
  ++best->users;
  return std::shared_ptr<Loop>(best->loop.get(), [best](Loop*) { --best->users; });
}

}  // namespace darpc::internal
