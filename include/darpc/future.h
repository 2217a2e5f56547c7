#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "darpc/internal/operation.h"
#include "darpc/internal/private_access.h"
#include "darpc/internal/shared_operation.h"

namespace darpc {

// The outcome of a call, or of anything else that completes exactly once. It is move-only, and one
// thread at a time may use it. Dropping it cancels the operation. A coroutine can `co_await` it;
// see task.h.
//
// A stub that is given the caller's own reply message returns a `Future<void>`. That message is
// written when the outcome is taken, by `Get`, `co_await` or `Then`, and at no other time.
template <typename T = void>
class [[nodiscard]] Future {
 public:
  // This is absl::StatusOr<T>, or absl::Status if T is void.
  using Result = internal::Result<T>;

  Future() = default;

  // Returns false once the future is consumed or moved from. `Get` then gives FAILED_PRECONDITION.
  bool valid() const { return static_cast<bool>(handle_); }

  // Waits for the outcome and consumes the future. A callback or handler must not block: there, an
  // unready future gives FAILED_PRECONDITION and stays valid.
  Result Get() {
    if (!handle_.Await()) [[unlikely]] {
      return handle_.WhyNot();
    }
    if constexpr (std::is_void_v<T> || std::is_convertible_v<T*, internal::Message*>) {
      if (handle_->is_call()) return FinishCall();
    }
    const internal::Handle taken = std::move(handle_);
    return static_cast<internal::Source<T>&>(*taken).Take();
  }

  // Waits at most `timeout`, or not at all in a callback or handler. Returns true if `Get` will not
  // wait. A timeout does not cancel the call.
  bool WaitFor(absl::Duration timeout) { return !valid() || handle_->Wait(timeout); }
  bool Ready() { return WaitFor(absl::ZeroDuration()); }

  // Ends the operation with CANCELLED, unless it completes first. A call's handler is told.
  void Cancel() {
    if (valid()) handle_->Cancel();
  }

  // Consumes the future, and runs `callback` once with the outcome. If the caller is a server's
  // core or is polling for a Poller, the callback runs there too. Otherwise it runs on the thread
  // that completes the future, which for a call is a thread of the library's, unless the channel is
  // passive. The callback must not block. If it is no larger than two pointers, it is stored
  // without allocation.
  template <std::invocable<Result> Callback>
  void Then(Callback callback) {
    handle_.Then([callback = std::move(callback)](internal::Handle handle) mutable {
      std::move(callback)(Future(std::move(handle)).Get());
    });
  }

  // Consumes the future without cancelling it. Its outcome is discarded.
  void Detach() {
    handle_.Then([](internal::Handle /*done*/) {});
  }

  // Only generated code calls this.
  explicit Future(internal::Handle handle) : handle_(std::move(handle)) {}

 private:
  friend struct internal::PrivateAccess;

  Result FinishCall() {
    auto& call = static_cast<internal::CallOperation&>(*handle_.Release());
    if constexpr (std::is_void_v<T>) {
      return call.Finish(nullptr);
    } else {
      Result result(internal::kInPlace);
      absl::Status status = call.Finish(&*result);
      if (!status.ok()) result = std::move(status);
      return result;
    }
  }

  internal::Handle handle_;
};

}  // namespace darpc
