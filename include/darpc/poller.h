#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "darpc/internal/private_access.h"
#include "darpc/options.h"

namespace darpc {

namespace internal {
class Loop;
}

// Polls the passive channels that name it in `ChannelOptions::poller`. It has no thread, so their
// replies, deadlines and callbacks are handled only in `Poll`, or while a thread waits for one of
// their futures. It is move-only, and any thread may use it.
class Poller {
 public:
  // `options` says how a thread waits for a future. It replaces each channel's `poll` option.
  static absl::StatusOr<Poller> Create(const PollOptions& options = {});

  Poller(Poller&& other) noexcept;
  Poller& operator=(Poller&& other) noexcept;

  // Closes its channels, and runs the callbacks of the calls that this cancels.
  ~Poller();

  // Returns a descriptor that is readable when `Poll` should be called. Add it to the application's
  // epoll, level-triggered or edge-triggered, but do not read or close it. Until `fd` is first
  // called, `Poll` skips the system calls that maintain the descriptor.
  int fd() const;

  // Handles what has arrived, and runs the timers, callbacks and coroutines that are due. It never
  // blocks. Returns false if there was nothing to do, or another thread is polling.
  bool Poll() const;

 private:
  friend struct internal::PrivateAccess;

  struct State;

  explicit Poller(std::unique_ptr<State> state);

  std::shared_ptr<internal::Loop> loop() const;

  std::unique_ptr<State> state_;
};

}  // namespace darpc
