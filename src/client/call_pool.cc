#include "src/client/call_pool.h"

#include <array>

#include "src/base/fork.h"
#include "src/client/call.h"

namespace darpc::internal {
namespace {

constexpr int kMagazineSize = 64;
constexpr int kMostInDepot = 128;  // Magazines.

struct Magazine {
  void Push(Call& call) {
    call.next = std::exchange(first, &call);
    ++size;
  }

  Call& Pop() {
    --size;
    return *std::exchange(first, first->next);
  }

  void Free() {
    while (size > 0) delete &Pop();
  }

  Call* first = nullptr;
  int size = 0;
};

class Depot {
 public:
  Magazine Take() {
    const MutexLock lock(mutex_);
    return count_ > 0 ? magazines_[--count_] : Magazine();
  }

  void Put(Magazine magazine) {
    if (magazine.size > 0) {
      const MutexLock lock(mutex_);
      if (count_ < kMostInDepot) magazines_[count_++] = std::exchange(magazine, {});
    }
    magazine.Free();
  }

 private:
  Mutex mutex_;
  std::array<Magazine, kMostInDepot> magazines_ ABSL_GUARDED_BY(mutex_);
  int count_ ABSL_GUARDED_BY(mutex_) = 0;
};

// Trivially destructible, so that it can still be used while the thread's other objects die. With
// two magazines, a thread that hovers around a magazine's size does not go to the depot each time.
struct Cache {
  Magazine current;
  Magazine full;
  enum class State { kUnused, kOpen, kClosed } state = State::kUnused;
};

constinit thread_local Cache cache;

void OpenCache() {
  struct Closer {
    ~Closer() {
      PerProcess<Depot>().Put(std::exchange(cache.current, {}));
      PerProcess<Depot>().Put(std::exchange(cache.full, {}));
      cache.state = Cache::State::kClosed;
    }
  };
  thread_local const Closer closer;
  cache.state = Cache::State::kOpen;
}

bool CacheIsOpen() {
  if (cache.state == Cache::State::kUnused) OpenCache();
  return cache.state == Cache::State::kOpen;
}

[[gnu::noinline]] void Refill() {
  if (CacheIsOpen()) {
    cache.current =
        cache.full.size > 0 ? std::exchange(cache.full, {}) : PerProcess<Depot>().Take();
  }
  if (cache.current.size == 0) cache.current.Push(*new Call);
}

[[gnu::noinline]] void ReturnSlow(Call& call) {
  if (!CacheIsOpen()) {
    delete &call;
    return;
  }
  if (cache.current.size == kMagazineSize) {
    PerProcess<Depot>().Put(std::exchange(cache.full, std::exchange(cache.current, {})));
  }
  cache.current.Push(call);
}

}  // namespace

Call& TakeFromCallPool() {
  if (cache.current.size == 0) [[unlikely]] {
    Refill();
  }
  return cache.current.Pop();
}

void ReturnToCallPool(Call& call) {
  if (cache.state != Cache::State::kOpen || cache.current.size == kMagazineSize) [[unlikely]] {
    return ReturnSlow(call);
  }
  cache.current.Push(call);
}

}  // namespace darpc::internal
