// The process's budget of registered (pinned) memory.
//
// Each purpose has a reserve that no other purpose can take, so a connection that can receive can
// also send, whatever the application does with its buffers. The rest is first come, first served.
#pragma once

#include <cstddef>
#include <utility>

#include "absl/status/statusor.h"

namespace darpc::internal {

enum class Purpose { kReceiving, kSending, kBulk };

// Extra memory only makes things faster. It may take half of its purpose's reserve and no more, so
// that busy connections leave room for new ones.
enum class Priority : bool { kEssential, kExtra };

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
