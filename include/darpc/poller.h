#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "darpc/internal/private_access.h"
#include "darpc/options.h"

namespace darpc {

namespace internal {
class Loop;
}

// Polls for the passive channels that name it in `ChannelOptions::poller`. It has no thread: their
// replies, deadlines and callbacks get on only in `Poll`, or while a thread waits for one of their
// futures. Move-only; any thread may use it.
class Poller {
 public:
  // `options` replaces that of its channels. It says how a thread waits for a future.
  static absl::StatusOr<Poller> Create(const PollOptions& options = {});

  Poller(Poller&& other) noexcept;
  Poller& operator=(Poller&& other) noexcept;

  // Closes its channels, and runs the callbacks of the calls that this cancels.
  ~Poller();

  // Readable when `Poll` should be called. For the application's own epoll, level-triggered or
  // edge-triggered; do not read or close it. Until this is first called, `Poll` spares itself the
  // system calls that keep it true.
  int fd() const;

  // One round: takes what has arrived, and runs the timers, callbacks and coroutines that are due.
  // Never blocks. False if there was nothing to do, or another thread is polling.
  bool Poll() const;

 private:
  friend struct internal::PrivateAccess;

  struct State;

  explicit Poller(std::unique_ptr<State> state);

  std::shared_ptr<internal::Loop> loop() const;

  std::unique_ptr<State> state_;
};

}  // namespace darpc
