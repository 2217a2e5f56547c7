#pragma once

#include <atomic>
#include <cstdint>

#include "services/namenode/server/tree/node.h"

namespace namenode {

// Numbers nodes and leases, each higher than any before it. For any thread.
class IdSource {
 public:
  static constexpr uint64_t kFirst = Raw(NodeId::kTrash) + 1;

  void StartAt(uint64_t first) { next_ = first; }

  template <typename Id>
  Id Next() {
    return Id{next_.fetch_add(1, std::memory_order_relaxed)};
  }

  // Where to start after a restart. Leases are numbered between one write of the store
  // and the next, so it leaves room for more of them than that can ever be.
  uint64_t Horizon() const { return next_.load(std::memory_order_relaxed) + (uint64_t{1} << 40); }

 private:
  std::atomic<uint64_t> next_ = kFirst;
};

}  // namespace namenode
