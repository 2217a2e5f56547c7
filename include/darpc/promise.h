#pragma once

#include <memory>
#include <utility>

#include "darpc/future.h"

namespace darpc {

// Completes a Future, so that a coroutine can `co_await` any callback or thread. It is move-only,
// and one thread at a time may use it. Dropping it unset ends the future with INTERNAL.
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

  // Returns the promise's future. A second call returns an empty future.
  Future<T> TakeFuture() { return std::move(future_); }

  // Returns false once the promise is set, or its future is cancelled or dropped.
  bool pending() const { return cell_ != nullptr && !cell_->done(); }

  // Completes the future, whose callback or coroutine may run before this returns. If the promise
  // is no longer pending, it does nothing and returns false.
  bool Set(typename Future<T>::Result result) {
    const std::shared_ptr<internal::Cell<T>> cell = std::move(cell_);
    return cell != nullptr && cell->Set(std::move(result));
  }

 private:
  std::shared_ptr<internal::Cell<T>> cell_ = std::make_shared<internal::Cell<T>>();
  Future<T> future_{cell_->MakeHandle()};
};

// Returns a completed future, as in `ReadyFuture<Reply>(reply)` or `ReadyFuture(status)`.
template <typename T = void>
Future<T> ReadyFuture(typename Future<T>::Result result) {
  Promise<T> promise;
  promise.Set(std::move(result));
  return promise.TakeFuture();
}

}  // namespace darpc
