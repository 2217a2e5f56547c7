#include "services/namenode/datanode/byte_semaphore.h"

#include <utility>
#include <vector>

namespace namenode {

darpc::Future<ByteSemaphore::Permit> ByteSemaphore::Acquire(size_t bytes) {
  MutexLock lock(mutex_);
  darpc::Future<Permit> permit = waiters_.emplace_back(Waiter{bytes}).promise.TakeFuture();
  lock.Unlock();
  Release(0);
  return permit;
}

void ByteSemaphore::Release(size_t bytes) {
  std::vector<Waiter> served;
  MutexLock lock(mutex_);
  available_ += bytes;
  while (!waiters_.empty() && waiters_.front().bytes <= available_) {
    available_ -= waiters_.front().bytes;
    served.push_back(std::move(waiters_.front()));
    waiters_.pop_front();
  }
  lock.Unlock();
  for (Waiter& waiter : served) {
    waiter.promise.Set(Permit(nullptr, [self = shared_from_this(), bytes = waiter.bytes](
                                           std::nullptr_t) { self->Release(bytes); }));
  }
}

}  // namespace namenode
