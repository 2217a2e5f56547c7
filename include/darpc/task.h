// Coroutines. `co_await future` gives what `future.Get()` would, without blocking the thread. The
// coroutine goes on where a `Then` callback would run: one that a handler starts stays on its core.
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
// Cancelling or dropping the Task destroys the coroutine where it is suspended, which cancels what
// it waits for. If it is running just then, that happens where it next suspends, and
// what it refers to must last until then: cancel it and wait, to be sure.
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

// Lets a handler be a coroutine as it stands: it answers with `co_return status`. It always runs to
// its end, even if its call is cancelled.
template <typename Service, typename Request, typename Reply>
struct std::coroutine_traits<absl::Status, Service&, darpc::Context&, Request&, Reply&> {
  using promise_type = darpc::internal::HandlerPromise;
};
