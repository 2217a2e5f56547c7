#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "darpc/buffer.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

// A best-fit allocator of blocks within large segments of registered memory. Any thread may call
// it. The MemoryStore creates it with make_shared, and each block shares its ownership, since a
// device may release a block after the datanode is destroyed.
//
// Fragmentation can leave no gap for a block that the capacity has room for. So the segments grow
// to nine eighths of the capacity, and after that the emptiest segment is compacted into a new one.
// That segment is at most eight ninths full, so the new one holds its blocks and one more.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // A segment is a whole number of huge pages, and a ninth of it holds the largest block.
  static constexpr size_t kSegmentBytes = size_t{38} << 20;

  struct Allocation {
    BlockId block;
    const std::byte* start;
  };

  // The caller keeps the footprints of its blocks within `capacity`.
  explicit Arena(uint64_t capacity);

  // Returns uninitialised memory, or nothing if no gap fits. The memory is freed with the last copy
  // of the Buffer.
  std::optional<darpc::Buffer> TryAllocate(BlockId block, uint32_t bytes);

  // Like `TryAllocate`, but maps a new segment if needed. Only one thread may call it at a time.
  absl::StatusOr<darpc::Buffer> Allocate(BlockId block, uint32_t bytes);

  // Closes the emptiest segments to new blocks until another segment may be mapped. Returns the
  // blocks in all closed segments, which the caller should relocate. A closed segment is unmapped
  // once it is empty.
  std::vector<Allocation> BeginCompaction();

  uint64_t mapped_bytes();

 private:
  enum class SegmentId : uint64_t {};

  struct Segment {
    darpc::Buffer memory;
    bool closed = false;
    size_t used = 0;
    absl::btree_map<size_t, size_t> gaps = {};          // Offset to size. Empty once it is closed.
    absl::btree_map<size_t, BlockId> allocations = {};  // By offset.
  };

  darpc::Buffer AllocateAt(SegmentId id, size_t offset, BlockId block, uint32_t bytes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Free(SegmentId id, size_t offset, size_t size);
  void CloseEmptiest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddGap(SegmentId id, size_t offset, size_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  size_t RemoveGap(SegmentId id, size_t offset) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const size_t segment_bytes_;
  const size_t max_open_;

  Mutex mutex_;
  std::map<SegmentId, Segment> segments_ ABSL_GUARDED_BY(mutex_);
  size_t open_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t ever_mapped_ ABSL_GUARDED_BY(mutex_) = 0;
  // Each entry is a size, a segment and an offset.
  absl::btree_set<std::tuple<size_t, SegmentId, size_t>> gaps_by_size_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode
