#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "darpc/internal/mutex.h"
#include "src/server/reactor_group.h"

namespace darpc::internal {

// A server's thread that looks after cores whose handlers block. It polls in such a core's place,
// so that pings are answered, finished replies leave, and calls are queued or cancelled. It names
// the handler in the log after `stall_warning`, and closes the core's connections after
// `stuck_timeout`.
class Watchdog {
 public:
  // `group` must outlive the Watchdog.
  static absl::StatusOr<std::unique_ptr<Watchdog>> Start(const ReactorGroup& group);
  ~Watchdog();

 private:
  // What the last check saw of a core.
  struct Observation {
    uint64_t ticks = 0;
    uint64_t serial = 0;
    Duration in_handler{0};  // The core has been in the same handler for this long.
  };

  explicit Watchdog(const ReactorGroup& group)
      : group_(group), observations_(group.reactors().size()) {}

  void Run();
  void Check(Reactor& reactor, Duration elapsed);

  const ReactorGroup& group_;
  std::vector<Observation> observations_;
  std::thread thread_;

  Mutex mutex_;
  std::condition_variable_any stop_requested_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace darpc::internal
