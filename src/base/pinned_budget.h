// The process's budget of registered (pinned) memory.
//
// Each purpose has a reserve that no other purpose can take, so a connection that can receive can
// also send, whatever the application does with its buffers. The rest is first come, first served.
#pragma once

#include <cstddef>
#include <utility>

#include "absl/status/statusor.h"

namespace darpc::internal {

// Completion queues count as receiving, and queue pairs as sending.
enum class Purpose { kReceiving, kSending, kBulk };

// Extra memory only makes things faster. It may take only a small part of the budget, so that busy
// connections leave room for new ones.
enum class Priority : bool { kEssential, kExtra };

// Returns the default budget under a locked-memory limit. The rest of the limit is for what a
// device pins beyond the library's estimates.
constexpr size_t PinnedBudgetWithin(size_t limit) { return limit / 16 * 15; }

// These two take no lock. The second returns how much extra memory the purpose may have.
size_t PinnedBudget();
size_t ExtraLimitFor(Purpose purpose);

// Holds bytes of the budget until it is destroyed. Any thread may own it.
class MemoryReservation {
 public:
  // Fails with RESOURCE_EXHAUSTED, and a message that names the budget and the cure.
  static absl::StatusOr<MemoryReservation> Create(Purpose purpose, Priority priority, size_t bytes);

  MemoryReservation(MemoryReservation&& other) noexcept
      : purpose_(other.purpose_),
        priority_(other.priority_),
        bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryReservation& operator=(MemoryReservation&&) = delete;
  ~MemoryReservation();

 private:
  MemoryReservation(Purpose purpose, Priority priority, size_t bytes)
      : purpose_(purpose), priority_(priority), bytes_(bytes) {}

  Purpose purpose_;
  Priority priority_;
  size_t bytes_;
};

}  // namespace darpc::internal
