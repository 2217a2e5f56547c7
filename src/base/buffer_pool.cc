#include "src/base/buffer_pool.h"

#include <algorithm>
#include <list>
#include <utility>
#include <vector>

#include "darpc/internal/mutex.h"
#include "src/base/errors.h"
#include "src/base/extent_allocator.h"
#include "src/base/fork.h"
#include "src/base/limits.h"
#include "src/base/mapping.h"

namespace darpc::internal {
namespace {

constexpr size_t kMaxBufferSize = SIZE_MAX / 2;

// Keeps the extents that one thread took and that came back last, so that threads in a steady state
// share no lock. Any thread may call it.
class alignas(kCacheLine) ExtentCache {
 public:
  explicit ExtentCache(ExtentAllocator& allocator) : allocator_(allocator) {}

  // A cache keeps extents only while it is open. `TryOpen` fails if another thread has it open.
  bool TryOpen() {
    const MutexLock lock(mutex_);
    return !std::exchange(open_, true);
  }
  void Close() {
    const MutexLock lock(mutex_);
    open_ = false;
  }

  absl::StatusOr<Extent> Take(size_t size) {
    if (std::optional<Extent> extent = TakeCached(size)) return *std::move(extent);
    if (std::optional<Extent> extent = allocator_.TakeFree(size)) return *std::move(extent);
    Flush();
    if (std::optional<Extent> extent = allocator_.TakeFree(size)) return *std::move(extent);
    return allocator_.TakeNew(size);
  }

  void Return(Extent extent) {
    std::vector<Extent> evicted;
    MutexLock lock(mutex_);
    if (open_ && extent.size <= kMostBytes && !extent.segment->on_idle_device()) {
      bytes_ += extent.size;
      extents_.push_back(std::move(extent));
    } else {
      evicted.push_back(std::move(extent));
    }
    while (bytes_ > kMostBytes || extents_.size() > kMostExtents) {
      evicted.push_back(Remove(extents_.begin()));
    }
    lock.Unlock();
    for (Extent& old : evicted) allocator_.Return(std::move(old));
  }

  void Flush() {
    MutexLock lock(mutex_);
    std::vector<Extent> all = std::exchange(extents_, {});
    bytes_ = 0;
    lock.Unlock();
    for (Extent& extent : all) allocator_.Return(std::move(extent));
  }

 private:
  static constexpr size_t kMostBytes = size_t{8} << 20;
  static constexpr size_t kMostExtents = 256;  // This is the default queue depth.

  std::optional<Extent> TakeCached(size_t size) {
    const auto fits = [size](const Extent& extent) {
      return extent.size >= size && extent.size <= size + size / 8;
    };
    const MutexLock lock(mutex_);
    const auto newest = std::find_if(extents_.rbegin(), extents_.rend(), fits);
    if (newest == extents_.rend()) return std::nullopt;
    return Remove(std::prev(newest.base()));
  }

  Extent Remove(std::vector<Extent>::iterator place) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Extent extent = std::move(*place);
    extents_.erase(place);
    bytes_ -= extent.size;
    return extent;
  }

  ExtentAllocator& allocator_;
  Mutex mutex_;
  bool open_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<Extent> extents_ ABSL_GUARDED_BY(mutex_);  // The oldest comes first.
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

// The process's allocator and caches. A cache outlives its thread, and then serves another.
class BufferPool {
 public:
  static ExtentCache& CacheOfThisThread() {
    BufferPool& pool = PerProcess<BufferPool>();
    if (lease_.pool != &pool) lease_ = {&pool, &pool.OpenCache()};
    return *lease_.cache;
  }

  void Trim() {
    std::vector<ExtentCache*> all;
    MutexLock lock(mutex_);
    for (ExtentCache& cache : caches_) all.push_back(&cache);
    lock.Unlock();
    for (ExtentCache* cache : all) cache->Flush();
    allocator_.Trim();
  }

 private:
  // It is trivially destructible, so that it can be used while the thread's other objects die.
  struct Lease {
    const BufferPool* pool;  // In a forked child, this is at first the parent's pool.
    ExtentCache* cache;
  };

  struct Closer {
    ~Closer() {
      CacheOfThisThread().Close();
      CacheOfThisThread().Flush();
    }
  };

  ExtentCache& OpenCache() {
    thread_local const Closer closer;
    const MutexLock lock(mutex_);
    for (auto cache = caches_.begin();; ++cache) {
      if (cache == caches_.end()) cache = caches_.emplace(cache, allocator_);
      if (cache->TryOpen()) return *cache;
    }
  }

  static inline thread_local Lease lease_ = {};

  ExtentAllocator allocator_;
  Mutex mutex_;
  std::list<ExtentCache> caches_ ABSL_GUARDED_BY(mutex_);
};

struct PooledBufferOwner final : BufferOwner {
  PooledBufferOwner(Extent extent, ExtentCache& origin)
      : BufferOwner(std::move(extent.segment)), bytes(extent.start, extent.size), cache(origin) {}
  ~PooledBufferOwner() override {
    if (!segment->inherited()) cache.Return({std::move(segment), bytes.data(), bytes.size()});
  }

  const std::span<std::byte> bytes;
  ExtentCache& cache;
};

}  // namespace

absl::StatusOr<Buffer> TakeFromBufferPool(size_t size) {
  if (size == 0) return Buffer();
  if (size > kMaxBufferSize)
    return absl::ResourceExhaustedError(Cat("cannot map ", size, " bytes"));
  ExtentCache& cache = BufferPool::CacheOfThisThread();
  absl::StatusOr<Extent> extent = cache.Take(RoundUp(size, ExtentAllocator::kGranule));
  DARPC_RETURN_IF_ERROR(extent.status());
  const std::span<std::byte> bytes(extent->start, size);
  return PrivateAccess::Make<Buffer>(std::make_shared<PooledBufferOwner>(*std::move(extent), cache),
                                     bytes, /*writable=*/true);
}

void TrimBufferPool() { PerProcess<BufferPool>().Trim(); }

}  // namespace darpc::internal
