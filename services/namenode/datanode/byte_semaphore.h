#pragma once

#include <cstddef>
#include <deque>
#include <memory>

#include "darpc/promise.h"
#include "services/namenode/common/mutex.h"

namespace namenode {

// An asynchronous semaphore that counts bytes, and serves its waiters in order. Any thread may call
// it. Create it with make_shared, since each Permit shares its ownership.
class ByteSemaphore : public std::enable_shared_from_this<ByteSemaphore> {
 public:
  // The bytes are released when the last copy of a Permit is destroyed.
  using Permit = std::shared_ptr<const void>;

  explicit ByteSemaphore(size_t bytes) : available_(bytes) {}

  // `bytes` must not exceed the semaphore's total.
  darpc::Future<Permit> Acquire(size_t bytes);

 private:
  struct Waiter {
    size_t bytes;
    darpc::Promise<Permit> promise = {};
  };

  void Release(size_t bytes);

  Mutex mutex_;
  size_t available_ ABSL_GUARDED_BY(mutex_);
  std::deque<Waiter> waiters_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode
