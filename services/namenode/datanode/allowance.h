#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>

#include "darpc/promise.h"

namespace namenode {

// A semaphore for bytes, which serves in the order of asking. For any thread. Make it with
// make_shared.
class Allowance : public std::enable_shared_from_this<Allowance> {
 public:
  // The bytes come back when the last copy of this is gone.
  using Share = std::shared_ptr<const void>;

  explicit Allowance(size_t bytes) : left_(bytes) {}

  // `bytes` is at most the whole.
  darpc::Future<Share> Take(size_t bytes);

 private:
  struct Waiter {
    size_t bytes;
    darpc::Promise<Share> promise = {};
  };

  void Add(size_t bytes);

  std::mutex mutex_;
  size_t left_;
  std::deque<Waiter> waiters_;
};

}  // namespace namenode
