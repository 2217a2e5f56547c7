#pragma once

#include <utility>

#include "src/base/list.h"

namespace darpc::internal {

// Lists the channels and timers that must end before their Loop can. It belongs to the Loop's
// holder.
class ShutdownGate {
 public:
  // A member leaves the gate by unlinking itself.
  class Member : public ListNode {
   public:
    // The member must leave within a few rounds, whatever its peers do.
    virtual void OnShutdown() = 0;

   protected:
    ~Member() = default;
  };

  bool empty() const { return members_.empty(); }

  // Returns false once the gate is closed.
  [[nodiscard]] bool Enter(Member& member) {
    if (!closed_) members_.PushBack(member);
    return !closed_;
  }

  void Close() {
    if (!std::exchange(closed_, true))
      members_.ForEach([](Member& member) { member.OnShutdown(); });
  }

 private:
  List<Member> members_;
  bool closed_ = false;
};

}  // namespace darpc::internal
