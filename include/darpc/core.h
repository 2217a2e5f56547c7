#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"
#include "darpc/future.h"
#include "darpc/internal/job.h"
#include "darpc/internal/private_access.h"

namespace darpc {

// A handle on one of a server's threads. A core runs one thing at a time, so state that belongs to
// one core needs no lock, and code on a core must not block. Any thread may copy and use the
// handle, which may outlive the Server.
class Core {
 public:
  static constexpr int kMaxCount = 1024;

  // Returns the core's position in `ServerOptions::cores`, from zero. It is not a CPU number.
  int index() const { return index_; }

  // Returns whether the calling thread is this core.
  bool IsCurrent() const;

  // Runs `work` on the core, after everything that this thread posted earlier. Returns false if the
  // core has stopped. A server's cores stop together, once its last handler has answered.
  bool Post(absl::AnyInvocable<void()> work) const;

  // `Post` would discard the result of `work`. Use `Run` instead.
  template <std::invocable Work>
    requires(!std::is_void_v<std::invoke_result_t<Work&>>)
  bool Post(Work work) const = delete;

  // Works like `Post`, and returns a future for the result of `work`, which may be nothing, a
  // value, a Status or a StatusOr. The outcome is UNAVAILABLE if the core has stopped. Cancelling
  // or dropping the future stops `work` only if it has not started.
  template <std::invocable Work>
  internal::JobFuture<Work> Run(Work&& work) const {
    return RunAfter(absl::ZeroDuration(), std::forward<Work>(work));
  }

  // Works like `Run` after `delay`. The future ends early with UNAVAILABLE when the server stops or
  // its shutdown grace is over.
  template <std::invocable Work>
  internal::JobFuture<Work> RunAfter(absl::Duration delay, Work&& work) const {
    return internal::StartJob(std::forward<Work>(work),
                              [&](const auto& job) { Submit(job, delay); });
  }

  // Returns a future that completes after `delay`, for use with `co_await`.
  Future<> Sleep(absl::Duration delay) const {
    return RunAfter(delay, [] {});
  }

  // Moving a Core copies it, so a Core is never empty.
  Core(const Core&) = default;
  Core& operator=(const Core&) = default;

 private:
  friend struct internal::PrivateAccess;

  Core(std::shared_ptr<internal::Loop> loop, int index, bool always_current = false)
      : loop_(std::move(loop)), index_(index), always_current_(always_current) {}

  void Submit(const std::shared_ptr<internal::Job>& job, absl::Duration delay) const;

  std::shared_ptr<internal::Loop> loop_;
  int index_;
  bool always_current_;  // This is true for the core of a TestContext.
};

}  // namespace darpc
