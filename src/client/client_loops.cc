#include "src/client/client_loops.h"

#include <unistd.h>

#include <atomic>
#include <deque>
#include <mutex>

#include "src/base/errors.h"
#include "src/base/thread.h"
#include "src/loop/keeper.h"

namespace darpc::internal {
namespace {

struct SharedLoop {
  SharedLoop(const PollOptions& poll, std::shared_ptr<Loop> made)
      : options(poll), loop(std::move(made)) {}

  const pid_t process = getpid();  // A forked child has the object, but not its thread.
  const PollOptions options;
  const std::shared_ptr<Loop> loop;
  std::atomic<int> users = 0;
};

absl::Status StartThreadFor(const std::shared_ptr<Loop>& loop) {
  if (loop->kind() == Loop::Kind::kShared) return Keeper::Start(loop);
  return StartDetachedThread("darpc-active", [loop] { loop->RunDedicated([] { return false; }); });
}

}  // namespace

absl::StatusOr<std::shared_ptr<Loop>> LeaseClientLoop(Loop::Kind kind, const PollOptions& options) {
  static std::mutex mutex;
  static auto& loops = *new std::deque<SharedLoop>;
  const std::lock_guard lock(mutex);

  const pid_t process = getpid();
  SharedLoop* best = nullptr;
  size_t count = 0;
  for (SharedLoop& shared : loops) {
    if (shared.process != process || shared.loop->kind() != kind || shared.options != options)
      continue;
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
