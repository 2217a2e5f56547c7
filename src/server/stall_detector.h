#pragma once

#include <cstdint>

#include "absl/time/time.h"
#include "src/base/timer.h"
#include "src/loop/running_handler.h"

namespace darpc::internal {

// Logs a warning, once, while a handler or hook is keeping a core for too long. The ServerImpl owns
// it, and only the manager thread may use it.
class StallDetector {
 public:
  StallDetector(const RunningHandler& running_handler, int core, absl::Duration limit);

 private:
  void Check();

  const RunningHandler& running_handler_;
  const int core_;
  const absl::Duration limit_;
  uint64_t last_serial_ = 0;
  int checks_unchanged_ = 0;
  Timer timer_{[this] { Check(); }};
};

}  // namespace darpc::internal
