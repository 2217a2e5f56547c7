#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "darpc/buffer.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

// Cuts blocks from large segments of registered memory, by best fit. For any thread. Make it with
// make_shared, since a device may let go of a block after the datanode has ended.
//
// Gaps may all be too small for a block that the capacity has room for. So the segments grow to
// nine eighths of the capacity, and then the emptiest is traded for a new one. It is at most eight
// ninths full, so its blocks and one more fit in there.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // Whole huge pages, of which a ninth holds any block.
  static constexpr size_t kSegmentBytes = size_t{38} << 20;

  struct Tenant {
    BlockId block;
    const std::byte* start;
  };

  // The caller keeps the footprints of its blocks within `capacity`.
  explicit Arena(uint64_t capacity);

  // Memory with any contents, which comes back when its last copy is gone. Empty if no gap fits.
  std::optional<darpc::Buffer> TakeGap(BlockId block, uint32_t bytes);

  // The same, with a new segment if need be. For one thread at a time.
  absl::StatusOr<darpc::Buffer> Take(BlockId block, uint32_t bytes);

  // Closes segments until there is room for a new one, and returns all who are still in a closed
  // one. It goes when the last of them has left.
  std::vector<Tenant> GiveNotice();

  uint64_t mapped_bytes();

 private:
  enum class SegmentId : uint64_t {};

  struct Segment {
    darpc::Buffer memory;
    bool closed = false;
    size_t taken = 0;
    absl::btree_map<size_t, size_t> gaps = {};      // Offset and size. None if it is closed.
    absl::btree_map<size_t, BlockId> tenants = {};  // By offset.
  };

  darpc::Buffer Cut(SegmentId id, size_t offset, BlockId block, uint32_t bytes);
  void Return(SegmentId id, size_t offset, size_t size);
  void CloseEmptiest();
  void AddGap(SegmentId id, size_t offset, size_t size);
  size_t RemoveGap(SegmentId id, size_t offset);

  const size_t segment_bytes_;
  const size_t most_open_;

  std::mutex mutex_;
  std::map<SegmentId, Segment> segments_;
  size_t open_ = 0;
  uint64_t ever_mapped_ = 0;
  absl::btree_set<std::tuple<size_t, SegmentId, size_t>> gaps_by_size_;  // Last, the offset.
};

}  // namespace namenode
