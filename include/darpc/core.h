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

// One of a server's threads. What runs on a core runs alone, so state that belongs to one core
// needs no lock, and nothing there may block. A copyable handle for any thread; it may outlive the
// Server.
class Core {
 public:
  static constexpr int kMaxCount = 1024;

  // Counted from zero. This is its place in `ServerOptions::cores`, not the number of a CPU.
  int index() const { return index_; }

  // Whether this thread is the core.
  bool IsCurrent() const;

  // Has `work` run on the core, after all that this thread posted before. False if the core has
  // stopped, which its server's cores do together, once the last handler has answered.
  bool Post(absl::AnyInvocable<void()> work) const;

  // What it returns would be lost: use `Run`.
  template <std::invocable Work>
    requires(!std::is_void_v<std::invoke_result_t<Work&>>)
  bool Post(Work work) const = delete;

  // As `Post`, with a future for what `work` returns: nothing, a value, a Status or a StatusOr. It
  // is UNAVAILABLE if the core has stopped. Cancelling or dropping it has effect until `work`
  // starts.
  template <std::invocable Work>
  internal::JobFuture<Work> Run(Work&& work) const {
    return RunAfter(absl::ZeroDuration(), std::forward<Work>(work));
  }

  // A timer. It ends early, with UNAVAILABLE, when the server stops or its grace is over.
  template <std::invocable Work>
  internal::JobFuture<Work> RunAfter(absl::Duration delay, Work&& work) const {
    return internal::StartJob(std::forward<Work>(work),
                              [&](const auto& job) { Submit(job, delay); });
  }

  // A timer that does nothing, for `co_await`.
  Future<> Sleep(absl::Duration delay) const {
    return RunAfter(delay, [] {});
  }

  // A move copies, so that there is no such thing as an empty Core.
  Core(const Core&) = default;
  Core& operator=(const Core&) = default;

 private:
  friend struct internal::PrivateAccess;

  Core(std::shared_ptr<internal::Loop> loop, int index, bool always_current = false)
      : loop_(std::move(loop)), index_(index), always_current_(always_current) {}

  void Submit(const std::shared_ptr<internal::Job>& job, absl::Duration delay) const;

  std::shared_ptr<internal::Loop> loop_;
  int index_;
  bool always_current_;  // As that of a TestContext is.
};

}  // namespace darpc
