#pragma once

#include "darpc/channel.h"

namespace darpc {

// While it lives, the calls that this thread makes on `channel` are held back. They leave together,
// sharing slots and one doorbell, when it ends or when the thread waits for any future. Make it on
// the stack; in a coroutine it lasts only until that suspends. Batches nest. Other threads' calls
// are not affected.
class Batch {
 public:
  [[nodiscard]] explicit Batch(const Channel& channel);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch();

 private:
  const Channel channel_;
};

}  // namespace darpc
