#include "src/transport/verbs/pin.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

#include "src/base/buffer_pool.h"
#include "src/base/clock.h"
#include "src/base/errors.h"
#include "src/base/log.h"

namespace darpc::internal::verbs {
namespace {

constexpr auto kPauseBetweenWarnings = std::chrono::seconds(10);

std::string CannotRegister(const ibv_pd& pd, size_t bytes) {
  return Cat("cannot register ", (bytes + 1023) >> 10, " KiB on ",
             ibv_get_device_name(pd.context->device));
}

// The kernel counts whole pages.
size_t PinnedSize(std::span<const std::byte> memory) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t lead = reinterpret_cast<uintptr_t>(memory.data()) % page;
  return (lead + memory.size() + page - 1) / page * page;
}

absl::StatusOr<MemoryReservation> Reserve(Purpose purpose, Priority priority, size_t bytes) {
  if (absl::StatusOr<MemoryReservation> reservation =
          MemoryReservation::Create(purpose, priority, bytes);
      reservation.ok())
    return reservation;
  if (priority == Priority::kEssential) TrimBufferPool();
  return MemoryReservation::Create(purpose, priority, bytes);
}

}  // namespace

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
  absl::StatusOr<MemoryReservation> reservation = Reserve(purpose, priority, PinnedSize(memory));
  if (!reservation.ok()) return Prefixed(CannotRegister(pd, memory.size()), reservation.status());
  absl::StatusOr<MrHandle> region = Register(pd, memory, access);
  DARPC_RETURN_IF_ERROR(region.status());
  return Pin{*std::move(reservation), *std::move(region)};
}

absl::StatusOr<Pin> Pin::CreateForBulk(ibv_pd& pd, std::span<const std::byte> memory, int access) {
  absl::StatusOr<Pin> pin = Create(pd, memory, access, Purpose::kBulk);
  thread_local TimePoint next_warning = TimePoint::min();
  if (const TimePoint now = SystemClock().Now(); !pin.ok() && now >= next_warning) {
    next_warning = now + kPauseBetweenWarnings;
    Log(LogLevel::kWarning, Cat("the CPU copies bulk data: ", pin.status().message()));
  }
  return pin;
}

}  // namespace darpc::internal::verbs
