#include "src/loop/cancellation.h"

#include <algorithm>
#include <vector>

namespace darpc::internal {

void Cancellation::Add(Follower& follower, Loop& loop) {
  follower.loop_ = &loop;
  std::unique_lock lock(mutex_);
  followers_.PushBack(follower);
  if (!cancelled_) return;
  lock.unlock();
  TellFollowersOn(loop);
}

void Cancellation::Remove(Follower& follower) {
  const std::lock_guard lock(mutex_);
  follower.Unlink();
}

void Cancellation::Cancel() {
  std::vector<std::shared_ptr<Loop>> loops;
  {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
    followers_.ForEach([&](const Follower& follower) {
      std::shared_ptr<Loop> loop = follower.loop_->shared_from_this();
      if (std::ranges::find(loops, loop) == loops.end()) loops.push_back(std::move(loop));
    });
  }
  for (const std::shared_ptr<Loop>& loop : loops) TellFollowersOn(*loop);
}

void Cancellation::TellFollowersOn(Loop& loop) {
  loop.Hand([self = shared_from_this(), &loop] {
    List<Follower> here;
    {
      const std::lock_guard lock(self->mutex_);
      self->followers_.ForEach([&](Follower& follower) {
        if (follower.loop_ != &loop) return;
        follower.Unlink();
        here.PushBack(follower);
      });
    }
    while (!here.empty()) here.PopFront().on_cancel_();
  });
}

}  // namespace darpc::internal
