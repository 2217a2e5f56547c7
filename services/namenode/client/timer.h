#pragma once

#include <chrono>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "darpc/darpc.h"

namespace namenode::internal {

using Instant = std::chrono::steady_clock::time_point;

// Runs work at given times, on a thread that starts with the first. For any thread. What is not yet
// due when it dies never runs.
class Timer {
 public:
  Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  // Fails only if the thread cannot start.
  absl::Status RunAt(Instant when, absl::AnyInvocable<void()> work);

  darpc::Future<> Sleep(absl::Duration pause);

 private:
  class Agenda;

  // The thread has a share and is never joined, since its work may be what destroys the Timer.
  const std::shared_ptr<Agenda> agenda_;
};

}  // namespace namenode::internal
