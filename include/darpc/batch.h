#pragma once

#include "darpc/channel.h"

namespace darpc {

// While a Batch lives, the calls that this thread makes on `channel` are held back. They are sent
// together, sharing slots and one doorbell, when the Batch ends or the thread waits for any future.
// Create it on the stack; in a coroutine it lasts only until the coroutine suspends. Batches nest.
// Other threads' calls are not affected.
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
