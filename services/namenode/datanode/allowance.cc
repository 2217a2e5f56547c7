#include "services/namenode/datanode/allowance.h"

#include <utility>
#include <vector>

namespace namenode {

darpc::Future<Allowance::Share> Allowance::Take(size_t bytes) {
  std::unique_lock lock(mutex_);
  darpc::Future<Share> share = waiters_.emplace_back(Waiter{bytes}).promise.TakeFuture();
  lock.unlock();
  Add(0);
  return share;
}

void Allowance::Add(size_t bytes) {
  std::vector<Waiter> served;
  std::unique_lock lock(mutex_);
  left_ += bytes;
  while (!waiters_.empty() && waiters_.front().bytes <= left_) {
    left_ -= waiters_.front().bytes;
    served.push_back(std::move(waiters_.front()));
    waiters_.pop_front();
  }
  lock.unlock();
  for (Waiter& waiter : served) {
    waiter.promise.Set(Share(nullptr, [self = shared_from_this(), bytes = waiter.bytes](
                                          std::nullptr_t) { self->Add(bytes); }));
  }
}

}  // namespace namenode
