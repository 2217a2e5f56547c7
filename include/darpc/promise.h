#pragma once

#include <memory>
#include <utility>

#include "darpc/future.h"

namespace darpc {

// The other end of a Future: the way to bring any callback or thread into `co_await`. Move-only;
// may be used from any one thread at a time. Dropping it unset ends the future with INTERNAL.
template <typename T = void>
class Promise {
 public:
  Promise() = default;
  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise&& other) noexcept {
    Promise taken(std::move(other));
    cell_.swap(taken.cell_);
    std::swap(future_, taken.future_);
    return *this;
  }
  ~Promise() {
    if (pending()) Set(absl::InternalError("the promise was dropped without a result"));
  }

  // The one future of this promise. A second is empty.
  Future<T> TakeFuture() { return std::move(future_); }

  // False once it is set, or its future was cancelled or dropped.
  bool pending() const { return cell_ != nullptr && !cell_->done(); }

  // Completes the future, whose callback or coroutine may run before this returns. False, and
  // without effect, if it was no longer pending.
  bool Set(typename Future<T>::Result result) {
    const std::shared_ptr<internal::Cell<T>> cell = std::move(cell_);
    return cell != nullptr && cell->Set(std::move(result));
  }

 private:
  std::shared_ptr<internal::Cell<T>> cell_ = std::make_shared<internal::Cell<T>>();
  Future<T> future_{cell_->MakeHandle()};
};

// A future that has its outcome already: `ReadyFuture<Reply>(reply)`, or `ReadyFuture(status)`.
template <typename T = void>
Future<T> ReadyFuture(typename Future<T>::Result result) {
  Promise<T> promise;
  promise.Set(std::move(result));
  return promise.TakeFuture();
}

}  // namespace darpc
