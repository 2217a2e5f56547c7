// Registers memory with a device. These are too slow for a Loop.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/base/pinned_budget.h"
#include "src/transport/verbs/handles.h"

namespace darpc::internal::verbs {

// Replaces `SystemError` for a verb that locks memory, as creating a region or a queue does.
absl::Status PinningError(std::string_view what, int error);

// Takes bytes of the budget. For essential memory, the pool first gives up what it does not use.
absl::StatusOr<MemoryReservation> ReservePinned(Purpose purpose, Priority priority, size_t bytes);

// Moves pages to the device's NUMA node, if it can. Pinned pages cannot move, so this comes first.
void MoveToNodeOf(const ibv_device& device, std::span<std::byte> pages);

// Registers memory outside the budget, or says why not and how to cure it.
absl::StatusOr<MrHandle> Register(ibv_pd& pd, std::span<const std::byte> memory, int access);

// A registration within the budget. It has relaxed ordering, which is safe because only a
// completion says that data has arrived.
struct Pin {
  static absl::StatusOr<Pin> Create(ibv_pd& pd, std::span<const std::byte> memory, int access,
                                    Purpose purpose, Priority priority = Priority::kEssential);

  MemoryReservation reservation;
  MrHandle region;
};

}  // namespace darpc::internal::verbs
