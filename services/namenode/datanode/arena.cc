#include "services/namenode/datanode/arena.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/datanode/block_store.h"

namespace namenode {

static_assert(Arena::kSegmentBytes / 9 >= Footprint(kMaxStoredBytes));

Arena::Arena(uint64_t capacity)
    : segment_bytes_(std::min<uint64_t>(kSegmentBytes, capacity)),
      max_open_((capacity + capacity / 8 + segment_bytes_ - 1) / segment_bytes_) {}

std::optional<darpc::Buffer> Arena::TryAllocate(BlockId block, uint32_t bytes) {
  const MutexLock lock(mutex_);
  const auto fit = gaps_by_size_.lower_bound({Footprint(bytes), SegmentId{}, 0});
  if (fit == gaps_by_size_.end()) return std::nullopt;
  const auto [size, id, offset] = *fit;
  return AllocateAt(id, offset, block, bytes);
}

absl::StatusOr<darpc::Buffer> Arena::Allocate(BlockId block, uint32_t bytes) {
  if (std::optional<darpc::Buffer> gap = TryAllocate(block, bytes)) return *std::move(gap);
  if (const uint64_t mapped = mapped_bytes(); mapped > 2 * max_open_ * segment_bytes_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the datanode has no gap for ", bytes, " bytes in its ", mapped,
                     ": clients hold grants on the memory that it would give up for more"));
  }
  absl::StatusOr<darpc::Buffer> memory = darpc::Buffer::Allocate(segment_bytes_);
  if (!memory.ok()) return memory.status();
  const MutexLock lock(mutex_);
  const SegmentId id{ever_mapped_++};
  segments_.emplace(id, Segment{*std::move(memory)});
  ++open_;
  AddGap(id, 0, segment_bytes_);
  return AllocateAt(id, 0, block, bytes);
}

darpc::Buffer Arena::AllocateAt(SegmentId id, size_t offset, BlockId block, uint32_t bytes) {
  const size_t size = Footprint(bytes);
  if (const size_t rest = RemoveGap(id, offset) - size; rest > 0) AddGap(id, offset + size, rest);
  Segment& segment = segments_.at(id);
  segment.used += size;
  segment.allocations.emplace(offset, block);
  return segment.memory.Slice(offset, bytes).Lend([self = shared_from_this(), id, offset, size] {
    self->Free(id, offset, size);
  });
}

void Arena::Free(SegmentId id, size_t offset, size_t size) {
  darpc::Buffer unmapped_after_unlocking;
  const MutexLock lock(mutex_);
  Segment& segment = segments_.at(id);
  segment.used -= size;
  segment.allocations.erase(offset);
  if (segment.closed) {
    if (segment.used == 0) unmapped_after_unlocking = segments_.extract(id).mapped().memory;
    return;
  }
  if (segment.gaps.contains(offset + size)) size += RemoveGap(id, offset + size);
  if (const auto next = segment.gaps.lower_bound(offset); next != segment.gaps.begin()) {
    const auto [before, before_size] = *std::prev(next);
    if (before + before_size == offset) {
      size += RemoveGap(id, before);
      offset = before;
    }
  }
  AddGap(id, offset, size);
}

std::vector<Arena::Allocation> Arena::BeginCompaction() {
  const MutexLock lock(mutex_);
  while (open_ >= max_open_) CloseEmptiest();
  std::vector<Allocation> allocations;
  for (const auto& [id, segment] : segments_) {
    if (!segment.closed) continue;
    for (const auto& [offset, block] : segment.allocations) {
      allocations.push_back({block, segment.memory.bytes().data() + offset});
    }
  }
  return allocations;
}

void Arena::CloseEmptiest() {
  const auto emptiest = std::ranges::min_element(segments_, {}, [](const auto& entry) {
    return std::pair(entry.second.closed, entry.second.used);
  });
  auto& [id, segment] = *emptiest;
  while (!segment.gaps.empty()) RemoveGap(id, segment.gaps.begin()->first);
  segment.closed = true;
  --open_;
  if (segment.used == 0) segments_.erase(emptiest);
}

uint64_t Arena::mapped_bytes() {
  const MutexLock lock(mutex_);
  return segments_.size() * segment_bytes_;
}

void Arena::AddGap(SegmentId id, size_t offset, size_t size) {
  segments_.at(id).gaps.emplace(offset, size);
  gaps_by_size_.emplace(size, id, offset);
}

size_t Arena::RemoveGap(SegmentId id, size_t offset) {
  const size_t size = segments_.at(id).gaps.extract(offset).mapped();
  gaps_by_size_.erase({size, id, offset});
  return size;
}

}  // namespace namenode
