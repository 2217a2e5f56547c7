#pragma once

#include <memory>
#include <mutex>

#include "src/base/closure.h"
#include "src/base/list.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// Passes the cancelling of one call on to those that were made for it, whichever Loops they are on.
class Cancellation : public std::enable_shared_from_this<Cancellation> {
 public:
  // It belongs to the holder of the Loop that it is added with, where its task runs.
  class Follower : public ListNode {
   public:
    explicit Follower(Closure on_cancel) : on_cancel_(std::move(on_cancel)) {}

   private:
    friend class Cancellation;

    Closure on_cancel_;
    Loop* loop_ = nullptr;
  };

  // If it is cancelled already, the follower hears of it in a later round.
  void Add(Follower& follower, Loop& loop);
  void Remove(Follower& follower);

  // From any thread.
  void Cancel();

 private:
  void TellFollowersOn(Loop& loop);

  std::mutex mutex_;
  List<Follower> followers_;
  bool cancelled_ = false;
};

}  // namespace darpc::internal
