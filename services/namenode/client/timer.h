#pragma once

#include <chrono>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "darpc/darpc.h"

namespace namenode::internal {

using Instant = std::chrono::steady_clock::time_point;

// Runs work at given times, on a thread that starts at first use. Work that is not yet due when the
// Timer is destroyed never runs. The ClientImpl owns it, and any thread may call it.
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
  class Impl;

  // The thread shares ownership and is never joined, since its work may destroy the Timer.
  const std::shared_ptr<Impl> impl_;
};

}  // namespace namenode::internal
