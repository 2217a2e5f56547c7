// In a coroutine, `co_await future` gives what `future.Get()` would, without blocking the thread.
// The coroutine resumes where a `Then` callback would run, so a coroutine that a handler starts
// stays on the handler's core.
#pragma once

#include <coroutine>
#include <utility>

#include "darpc/context.h"
#include "darpc/future.h"
#include "darpc/internal/coroutine.h"

namespace darpc {

// The Future of a coroutine, which starts at once and ends with `co_return` of a value or a status.
// An exception that leaves it becomes INTERNAL.
//
// Cancelling or dropping the Task destroys the suspended coroutine, which cancels what it is
// awaiting. A running coroutine is destroyed when it next suspends, and what it refers to must stay
// valid until then. To be sure of that, cancel the Task and wait for it.
template <typename T = void>
class [[nodiscard]] Task : public Future<T> {
 public:
  using Future<T>::Future;

  struct promise_type : internal::CoroutinePromise<T> {
    Task get_return_object() { return Task(this->MakeHandle()); }
  };
};

template <typename T>
internal::Awaiter<T> operator co_await(Future<T>& future) {
  return internal::Awaiter<T>(future);
}

template <typename T>
internal::Awaiter<T> operator co_await(Future<T>&& future) {
  return internal::Awaiter<T>(future);
}

namespace internal {

class HandlerPromise : public CoroutinePromise<void> {
 public:
  template <typename Self, typename Request, typename Reply>
  HandlerPromise(Self&& /*service*/, Context& context, Request&& /*request*/, Reply&& /*reply*/)
      : context_(context) {}

  absl::Status get_return_object() { return context_.AnswerWith(Future<>(MakeHandle())); }

 private:
  Context& context_;
};

}  // namespace internal
}  // namespace darpc

// This lets a handler be a coroutine without changing its signature. It answers with `co_return
// status`, and always runs to its end, even if its call is cancelled.
template <typename Service, typename Request, typename Reply>
struct std::coroutine_traits<absl::Status, Service&, darpc::Context&, Request&, Reply&> {
  using promise_type = darpc::internal::HandlerPromise;
};
