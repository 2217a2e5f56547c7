#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "darpc/internal/call_handle.h"

namespace darpc {

// The outcome of one call, which completes exactly once. Move-only; may be used from any one thread
// at a time. Dropping it cancels the call.
//
// A `Future<void>` comes from a stub that was given the caller's own reply message. That message
// is written by `Get`, or just before the `Then` callback, and at no other time.
template <typename T>
class [[nodiscard]] Future {
 public:
  using Result = std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

  Future() = default;
  explicit Future(internal::CallHandle call) : call_(std::move(call)) {}

  // False once it has been consumed or moved from. `Get` then gives FAILED_PRECONDITION.
  bool valid() const { return call_.valid(); }

  // Waits for the outcome and consumes the future. A callback or handler must not block: there, an
  // unready future gives FAILED_PRECONDITION and stays valid.
  Result Get() {
    if constexpr (std::is_void_v<T>) {
      return call_.Finish(nullptr);
    } else {
      Result result(absl::in_place);
      if (absl::Status status = call_.Finish(&*result); !status.ok()) result = std::move(status);
      return result;
    }
  }

  // Waits at most `timeout`, or not at all in a callback or handler. True if `Get` will not wait.
  // The call goes on either way.
  bool WaitFor(absl::Duration timeout) { return call_.Wait(timeout); }
  bool Ready() { return WaitFor(absl::ZeroDuration()); }

  // Ends the call with CANCELLED unless it completes first, and tells its handler.
  void Cancel() { call_.Cancel(); }

  // Consumes the future, and has `callback` run once with the outcome. It runs on whichever thread
  // is polling for the channel: one that waits for a future, or one of the library's. If a handler
  // calls `Then`, it runs on that handler's core. It must not block. A callback no larger than two
  // pointers is stored without allocation.
  template <std::invocable<Result> Callback>
  void Then(Callback callback) {
    call_.Then([callback = std::move(callback)](internal::CallHandle call) mutable {
      std::move(callback)(Future(std::move(call)).Get());
    });
  }

 private:
  internal::CallHandle call_;
};

}  // namespace darpc
