#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/clock.h"
#include "src/base/mapping.h"
#include "src/transport/verbs/handles.h"

namespace darpc::internal::verbs {

class Instance;

// `SystemError` for a verb that locks memory, as making a region or a queue does.
absl::Status PinningError(std::string_view what, int error);

// Registers memory, or says why not and how to cure it.
absl::StatusOr<MrHandle> Register(ibv_pd& pd, std::span<std::byte> memory, int access);

struct Slot {
  std::byte* data;
  uint32_t key;  // Local access only: no slot is ever open to the peer.
};

// The registered slots of one size on one device. It grows by chunks, which only the manager's
// thread registers, and gives them back when the last connection that uses it is gone.
class SlotPool : public std::enable_shared_from_this<SlotPool> {
 public:
  SlotPool(std::shared_ptr<Instance> instance, size_t slot_size);

  size_t slot_size() const { return slot_size_; }

  // On the manager's thread. Registers more if it must.
  absl::StatusOr<Slot> Take();

  // On a Loop. If there is none to spare, it has the manager register more for a later try.
  std::optional<Slot> TryTake();

  void Return(std::span<const Slot> slots);

 private:
  struct Chunk {
    Mapping memory;
    MrHandle region;
  };

  absl::Status AddChunk();
  void Refill();

  const std::shared_ptr<Instance> instance_;
  const size_t slot_size_;
  std::vector<Chunk> chunks_;  // The manager's.

  std::mutex mutex_;
  std::vector<Slot> free_;
  TimePoint next_refill_ = TimePoint::min();  // kNever while one is on its way.
};

}  // namespace darpc::internal::verbs
