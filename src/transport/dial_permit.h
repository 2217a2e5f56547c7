#pragma once

#include <string>

#include "src/base/clock.h"
#include "src/base/closure.h"
#include "src/base/list.h"

namespace darpc::internal {

// The right to dial an address. A process dials each address only a few times at once. Thousands of
// handshakes that start together would all advance at the same slow pace, and then all time out.
// Only the manager thread may use it.
class DialPermit : public ListNode {
 public:
  static constexpr int kPerAddress = 16;

  explicit DialPermit(const std::string& address);

  // Gives the permit, or the place in the queue, to the next dial.
  ~DialPermit();

  // Returns false if the dial must wait. `on_granted` then runs when its turn comes, and must not
  // destroy any permit.
  bool Acquire(Closure on_granted);
  bool waiting() const { return linked(); }

  // These tell the dials that wait whether the address is making progress.
  void NoteSuccess();
  TimePoint last_success() const;

 private:
  struct Destination;

  const std::string address_;
  Destination& destination_;
  bool granted_ = false;
  Closure on_granted_;
};

}  // namespace darpc::internal
