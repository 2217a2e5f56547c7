#include "src/transport/verbs/pin.h"

#include <linux/mempolicy.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "src/base/buffer_pool.h"
#include "src/base/errors.h"
#include "src/base/mapping.h"

namespace darpc::internal::verbs {
namespace {

std::string CannotRegister(const ibv_pd& pd, size_t bytes) {
  return Cat("cannot register ", (bytes + 1023) >> 10, " KiB on ",
             ibv_get_device_name(pd.context->device));
}

// The kernel counts whole pages.
size_t PinnedSize(std::span<const std::byte> memory) {
  return RoundUp(reinterpret_cast<uintptr_t>(memory.data()) % PageSize() + memory.size(),
                 PageSize());
}

}  // namespace

absl::StatusOr<MemoryReservation> ReservePinned(Purpose purpose, Priority priority, size_t bytes) {
  if (auto reservation = MemoryReservation::Create(purpose, priority, bytes); reservation.ok()) {
    return reservation;
  }
  if (priority == Priority::kEssential) TrimBufferPool();
  return MemoryReservation::Create(purpose, priority, bytes);
}

void MoveToNodeOf(const ibv_device& device, std::span<std::byte> pages) {
  int node = -1;
  if (!(std::ifstream(Cat(device.ibdev_path, "/device/numa_node")) >> node)) return;
  if (node < 0 || node >= 64) return;
  const uint64_t nodes = uint64_t{1} << node;
  syscall(SYS_mbind, pages.data(), pages.size(), MPOL_PREFERRED, &nodes, 64 + 1, MPOL_MF_MOVE);
}

absl::Status PinningError(std::string_view what, int error) {
  rlimit limit = {};
  if ((error == ENOMEM || error == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
      limit.rlim_cur != RLIM_INFINITY) {
    return absl::ResourceExhaustedError(Cat(what, ": the locked-memory limit is ",
                                            limit.rlim_cur >> 10, " KiB; raise it with ulimit -l"));
  }
  return SystemError(what, error);
}

absl::StatusOr<MrHandle> Register(ibv_pd& pd, std::span<const std::byte> memory, int access) {
  MrHandle region(ibv_reg_mr(&pd, const_cast<std::byte*>(memory.data()), memory.size(), access));
  if (region != nullptr) return region;
  const int error = errno;
  return PinningError(CannotRegister(pd, memory.size()), error);
}

absl::StatusOr<Pin> Pin::Create(ibv_pd& pd, std::span<const std::byte> memory, int access,
                                Purpose purpose, Priority priority) {
  absl::StatusOr<MemoryReservation> reservation =
      ReservePinned(purpose, priority, PinnedSize(memory));
  if (!reservation.ok()) return Prefixed(CannotRegister(pd, memory.size()), reservation.status());
  absl::StatusOr<MrHandle> region = Register(pd, memory, access | IBV_ACCESS_RELAXED_ORDERING);
  DARPC_RETURN_IF_ERROR(region.status());
  return Pin{*std::move(reservation), *std::move(region)};
}

}  // namespace darpc::internal::verbs
