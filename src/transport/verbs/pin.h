// Registers memory with a device. Only the manager thread may call these.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/base/budget.h"
#include "src/transport/verbs/handles.h"

namespace darpc::internal::verbs {

// Replaces `SystemError` for a verb that locks memory, as creating a region or a queue does.
absl::Status PinningError(std::string_view what, int error);

// Registers memory outside the budget, or says why not and how to cure it.
absl::StatusOr<MrHandle> Register(ibv_pd& pd, std::span<const std::byte> memory, int access);

// A registration within the budget.
struct Pin {
  static absl::StatusOr<Pin> Create(ibv_pd& pd, std::span<const std::byte> memory, int access,
                                    Purpose purpose, Priority priority = Priority::kEssential);

  // Registers a Buffer. The CPU can copy it instead, so a failure is logged at a limited rate.
  static absl::StatusOr<Pin> CreateForBulk(ibv_pd& pd, std::span<const std::byte> memory,
                                           int access);

  MemoryReservation reservation;
  MrHandle region;
};

}  // namespace darpc::internal::verbs
