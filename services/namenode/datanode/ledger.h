#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

// Counts memory blocks against the capacity, as the NameNode does. For any thread. Make it with
// make_shared, since a device may let go of a block after the datanode has ended.
class Ledger : public std::enable_shared_from_this<Ledger> {
 public:
  // The block counts until the last copy of this is gone.
  using Charge = std::shared_ptr<const void>;

  explicit Ledger(uint64_t capacity) : capacity_(capacity) {}

  absl::StatusOr<Charge> Add(BlockId block, uint32_t bytes);

  // Those that do not count, once that is all of them or `patience` has run out.
  std::vector<BlockId> AwaitGone(std::span<const BlockId> blocks, absl::Duration patience);

 private:
  void Remove(BlockId block, uint32_t bytes);

  const uint64_t capacity_;

  std::mutex mutex_;
  std::condition_variable removed_;
  uint64_t used_ = 0;
  std::multiset<BlockId> blocks_;  // A writer may begin anew before its first try is gone.
};

}  // namespace namenode
