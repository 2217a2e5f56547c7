#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/statusor.h"
#include "darpc/internal/mutex.h"
#include "src/base/segment.h"

namespace darpc::internal {

// A part of a Segment.
struct Extent {
  std::byte* end() const { return start + size; }
  bool whole() const { return size == segment->bytes().size(); }

  std::shared_ptr<Segment> segment;
  std::byte* start;
  size_t size;
};

// A best-fit allocator, which merges free neighbours within a Segment. A Segment is registered as a
// whole, so a Segment larger than a huge page serves a single extent of about its own size. Any
// thread may call it.
class ExtentAllocator {
 public:
  // Sizes are multiples of this.
  static constexpr size_t kGranule = 4096;

  // The first takes only memory that is free, and the second maps a new Segment.
  std::optional<Extent> TakeFree(size_t size);
  absl::StatusOr<Extent> TakeNew(size_t size);

  void Return(Extent extent);

  // Frees the Segments that are wholly unused.
  void Trim();

 private:
  using ByStart = std::map<std::byte*, Extent>;

  Extent Carve(Extent extent, size_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Add(const Extent& extent) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Extent Remove(ByStart::iterator place) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  ByStart by_start_ ABSL_GUARDED_BY(mutex_);
  std::set<std::pair<size_t, std::byte*>> by_size_ ABSL_GUARDED_BY(mutex_);
  // This counts only Segments that are wholly free.
  size_t unused_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace darpc::internal
