#pragma once

#include <memory>

#include "src/base/closure.h"
#include "src/base/list.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// Propagates the cancellation of a call to its nested calls, whichever Loops they are on.
class Cancellation : public std::enable_shared_from_this<Cancellation> {
 public:
  // A listener belongs to the holder of the Loop that it is added with, and its task runs there.
  class Listener : public ListNode {
   public:
    explicit Listener(Closure on_cancel) : on_cancel_(std::move(on_cancel)) {}

   private:
    friend class Cancellation;

    Closure on_cancel_;
    Loop* loop_ = nullptr;
  };

  // If the call is cancelled already, the listener is notified in a later round.
  void Add(Listener& listener, Loop& loop);
  void Remove(Listener& listener);

  // Any thread may call this.
  void Cancel();

 private:
  void NotifyOn(Loop& loop);

  Mutex mutex_;
  List<Listener> listeners_ ABSL_GUARDED_BY(mutex_);
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace darpc::internal
