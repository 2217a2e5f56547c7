#pragma once

#include <atomic>
#include <cstdint>

#include "services/namenode/server/tree/node.h"

namespace namenode {

// Issues increasing ids for nodes and leases. The Leader owns it, and any thread may call it.
class IdAllocator {
 public:
  static constexpr uint64_t kFirst = Raw(NodeId::kTrash) + 1;

  void StartAt(uint64_t first) { next_ = first; }

  template <typename Id>
  Id Next() {
    return Id{next_.fetch_add(1, std::memory_order_relaxed)};
  }

  // Returns the id at which to start after a restart. Leases get ids without a write to the store,
  // so this skips more ids than can be issued between two writes.
  uint64_t NextIdAfterRestart() const {
    return next_.load(std::memory_order_relaxed) + (uint64_t{1} << 40);
  }

 private:
  std::atomic<uint64_t> next_ = kFirst;
};

}  // namespace namenode
