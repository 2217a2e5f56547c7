#include "src/client/call_pool.h"

#include <array>
#include <mutex>

#include "src/base/fork.h"
#include "src/client/call.h"

namespace darpc::internal {
namespace {

constexpr int kBundleSize = 64;
constexpr int kMostInDepot = 128;  // Bundles.

struct Bundle {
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
  Bundle Take() {
    const std::lock_guard lock(mutex_);
    return count_ > 0 ? bundles_[--count_] : Bundle();
  }

  void Put(Bundle bundle) {
    if (bundle.size > 0) {
      const std::lock_guard lock(mutex_);
      if (count_ < kMostInDepot) bundles_[count_++] = std::exchange(bundle, {});
    }
    bundle.Free();
  }

 private:
  std::mutex mutex_;
  std::array<Bundle, kMostInDepot> bundles_;
  int count_ = 0;
};

// Trivially destructible, so that it can still be used while the thread's other objects die. With
// two bundles, a thread that hovers around a bundle's size does not go to the depot each time.
struct Cache {
  Bundle current;
  Bundle full;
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
  if (cache.current.size == kBundleSize) {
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
  if (cache.state != Cache::State::kOpen || cache.current.size == kBundleSize) [[unlikely]] {
    return ReturnSlow(call);
  }
  cache.current.Push(call);
}

}  // namespace darpc::internal
