#include "src/base/buffer_pool.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "darpc/internal/mutex.h"
#include "src/base/errors.h"
#include "src/base/fork.h"
#include "src/base/mapping.h"
#include "src/base/segment.h"

namespace darpc::internal {
namespace {

constexpr size_t kGranule = 4096;
constexpr size_t kMaxUnusedBytes = size_t{32} << 20;
constexpr size_t kMaxSize = SIZE_MAX / 2;

size_t RoundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

struct Extent {
  std::byte* end() const { return start + size; }
  bool whole() const { return size == segment->bytes().size(); }

  std::shared_ptr<Segment> segment;
  std::byte* start;
  size_t size;
};

// The process's best-fit allocator, which merges free neighbours within a Segment. A Segment is
// registered as a whole, so a Segment larger than a huge page serves a single buffer of about its
// own size. Any thread may call it.
class Pool {
 public:
  static Pool& Get() { return PerProcess<Pool>(); }

  absl::StatusOr<Extent> Take(size_t size) {
    const bool alone = size > Mapping::kHugePage;
    const size_t most = alone ? RoundUp(size + size / 8, Mapping::kHugePage) : Mapping::kHugePage;
    const auto cut = [&](Extent extent) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return alone ? extent : Carve(std::move(extent), size);
    };
    MutexLock lock(mutex_);
    const auto fit = by_size_.lower_bound({size, nullptr});
    if (fit != by_size_.end() && fit->first <= most)
      return cut(Remove(by_start_.find(fit->second)));
    lock.Unlock();
    absl::StatusOr<Extent> fresh = Map(RoundUp(size, Mapping::kHugePage));
    DARPC_RETURN_IF_ERROR(fresh.status());
    lock.Lock();
    return cut(*std::move(fresh));
  }

  // `extent` is destroyed after the unlock, since it may hold the last reference to its Segment.
  void Return(Extent extent) {
    const MutexLock lock(mutex_);
    const auto next = by_start_.find(extent.end());
    if (next != by_start_.end() && next->second.segment == extent.segment) {
      extent.size += Remove(next).size;
    }
    if (auto previous = by_start_.lower_bound(extent.start); previous != by_start_.begin()) {
      const Extent& before = (--previous)->second;
      if (before.segment == extent.segment && before.end() == extent.start) {
        extent.start = before.start;
        extent.size += Remove(previous).size;
      }
    }
    if (!extent.whole() || unused_bytes_ + extent.size <= kMaxUnusedBytes) Add(extent);
  }

  void Trim() {
    std::vector<Extent> unused;
    const MutexLock lock(mutex_);
    for (auto next = by_start_.begin(); unused_bytes_ > 0;) {
      const auto place = next++;
      if (place->second.whole()) unused.push_back(Remove(place));
    }
  }

 private:
  static absl::StatusOr<Extent> Map(size_t size) {
    absl::StatusOr<Mapping> memory = Mapping::Huge(size);
    DARPC_RETURN_IF_ERROR(memory.status());
    const std::span<std::byte> bytes(memory->data(), size);
    Closure unmap = [owned = *std::move(memory)] {};
    return Extent{Segment::Create(Segment::Origin::kPool, bytes, true, std::move(unmap)),
                  bytes.data(), size};
  }

  Extent Carve(Extent extent, size_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (extent.size > size) Add({extent.segment, extent.start + size, extent.size - size});
    extent.size = size;
    return extent;
  }

  void Add(const Extent& extent) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (extent.whole()) unused_bytes_ += extent.size;
    by_size_.emplace(extent.size, extent.start);
    by_start_.emplace(extent.start, extent);
  }

  Extent Remove(std::map<std::byte*, Extent>::iterator place)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Extent extent = std::move(by_start_.extract(place).mapped());
    by_size_.erase({extent.size, extent.start});
    if (extent.whole()) unused_bytes_ -= extent.size;
    return extent;
  }

  Mutex mutex_;
  std::map<std::byte*, Extent> by_start_ ABSL_GUARDED_BY(mutex_);
  std::set<std::pair<size_t, std::byte*>> by_size_ ABSL_GUARDED_BY(mutex_);
  size_t unused_bytes_ ABSL_GUARDED_BY(mutex_) =
      0;  // This counts only Segments that are wholly free.
};

struct PooledBufferOwner final : BufferOwner {
  explicit PooledBufferOwner(const Extent& extent)
      : BufferOwner(extent.segment), bytes(extent.start, extent.size) {}
  ~PooledBufferOwner() override {
    if (!segment->inherited()) Pool::Get().Return({segment, bytes.data(), bytes.size()});
  }
  const std::span<std::byte> bytes;
};

}  // namespace

absl::StatusOr<Buffer> TakeFromBufferPool(size_t size) {
  if (size == 0) return Buffer();
  if (size > kMaxSize) return absl::ResourceExhaustedError(Cat("cannot map ", size, " bytes"));
  const absl::StatusOr<Extent> extent = Pool::Get().Take(RoundUp(size, kGranule));
  DARPC_RETURN_IF_ERROR(extent.status());
  return PrivateAccess::Make<Buffer>(std::make_shared<PooledBufferOwner>(*extent),
                                     std::span(extent->start, size),
                                     /*writable=*/true);
}

void TrimBufferPool() { Pool::Get().Trim(); }

}  // namespace darpc::internal
