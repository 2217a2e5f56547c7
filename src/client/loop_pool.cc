#include "src/client/loop_pool.h"

#include <atomic>
#include <deque>
#include <mutex>

#include "src/base/errors.h"
#include "src/base/fork.h"
#include "src/base/thread.h"
#include "src/loop/shared_driver.h"

namespace darpc::internal {
namespace {

struct SharedLoop {
  SharedLoop(const PollOptions& poll, std::shared_ptr<Loop> made)
      : options(poll), loop(std::move(made)) {}

  const PollOptions options;
  const std::shared_ptr<Loop> loop;
  std::atomic<int> users = 0;
};

struct SharedLoops {
  std::mutex mutex;
  std::deque<SharedLoop> loops;
};

absl::Status StartThreadFor(const std::shared_ptr<Loop>& loop) {
  if (loop->kind() == Loop::Kind::kShared) return BackupPoller::Start(loop);
  return StartDetachedThread("darpc-active", [loop] { loop->RunDedicated([] { return false; }); });
}

}  // namespace

absl::StatusOr<std::shared_ptr<Loop>> LeaseClientLoop(Loop::Kind kind, const PollOptions& options) {
  auto& [mutex, loops] = PerProcess<SharedLoops>();
  const std::lock_guard lock(mutex);

  SharedLoop* best = nullptr;
  size_t count = 0;
  for (SharedLoop& shared : loops) {
    if (shared.loop->kind() != kind || shared.options != options) continue;
    ++count;
    if (best == nullptr || shared.users < best->users) best = &shared;
  }
  if (best == nullptr || (best->users > 0 && count < AllowedCpus().size())) {
    absl::StatusOr<std::shared_ptr<Loop>> loop = Loop::Create(kind, options);
    DARPC_RETURN_IF_ERROR(loop.status());
    DARPC_RETURN_IF_ERROR(StartThreadFor(*loop));
    best = &loops.emplace_back(options, *std::move(loop));
  }
  ++best->users;
  return std::shared_ptr<Loop>(best->loop.get(), [best](Loop*) { --best->users; });
}

}  // namespace darpc::internal
