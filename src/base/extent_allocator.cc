#include "src/base/extent_allocator.h"

#include <vector>

#include "src/base/errors.h"
#include "src/base/mapping.h"

namespace darpc::internal {
namespace {

constexpr size_t kMaxUnusedBytes = size_t{32} << 20;

bool HasOwnSegment(size_t size) { return size > Mapping::kHugePage; }

// A huge page is resident as a whole. It is used unless extents of this size would leave more than
// an eighth of their total unused.
size_t SegmentSizeFor(size_t size) {
  if (HasOwnSegment(size)) return size;
  const size_t usable = Mapping::kHugePage / size * size;
  return Mapping::kHugePage - usable <= usable / 8 ? Mapping::kHugePage : usable;
}

}  // namespace

std::optional<Extent> ExtentAllocator::TakeFree(size_t size) {
  const size_t most = HasOwnSegment(size) ? size + size / 8 : Mapping::kHugePage;
  const MutexLock lock(mutex_);
  const auto fit = by_size_.lower_bound({size, nullptr});
  if (fit == by_size_.end() || fit->first > most) return std::nullopt;
  return Carve(Remove(by_start_.find(fit->second)), size);
}

absl::StatusOr<Extent> ExtentAllocator::TakeNew(size_t size) {
  const size_t segment_size = SegmentSizeFor(size);
  absl::StatusOr<Mapping> memory = Mapping::Huge(segment_size);
  DARPC_RETURN_IF_ERROR(memory.status());
  const std::span<std::byte> bytes(memory->data(), segment_size);
  Closure unmap = [owned = *std::move(memory)] {};
  Extent whole = {Segment::Create(Segment::Origin::kPool, bytes, true, std::move(unmap)),
                  bytes.data(), bytes.size()};
  const MutexLock lock(mutex_);
  return Carve(std::move(whole), size);
}

// `extent` is destroyed after the unlock, since it may hold the last reference to its Segment.
void ExtentAllocator::Return(Extent extent) {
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
  const bool worth_keeping =
      unused_bytes_ + extent.size <= kMaxUnusedBytes && !extent.segment->on_idle_device();
  if (!extent.whole() || worth_keeping) Add(extent);
}

void ExtentAllocator::Trim() {
  std::vector<Extent> unused;
  const MutexLock lock(mutex_);
  for (auto next = by_start_.begin(); unused_bytes_ > 0;) {
    const auto place = next++;
    if (place->second.whole()) unused.push_back(Remove(place));
  }
}

Extent ExtentAllocator::Carve(Extent extent, size_t size) {
  if (HasOwnSegment(size)) return extent;
  if (extent.size > size) Add({extent.segment, extent.start + size, extent.size - size});
  extent.size = size;
  return extent;
}

void ExtentAllocator::Add(const Extent& extent) {
  if (extent.whole()) unused_bytes_ += extent.size;
  by_size_.emplace(extent.size, extent.start);
  by_start_.emplace(extent.start, extent);
}

Extent ExtentAllocator::Remove(ByStart::iterator place) {
  Extent extent = std::move(by_start_.extract(place).mapped());
  by_size_.erase({extent.size, extent.start});
  if (extent.whole()) unused_bytes_ -= extent.size;
  return extent;
}

}  // namespace darpc::internal
