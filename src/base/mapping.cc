#include "src/base/mapping.h"

#include <linux/mman.h>
#include <sys/mman.h>

#include <cerrno>

#include "src/base/errors.h"

namespace darpc::internal {

absl::StatusOr<Mapping> Mapping::Anonymous(size_t size) {
  return Map(-1, size, MAP_PRIVATE | MAP_ANONYMOUS);
}

absl::StatusOr<Mapping> Mapping::Huge(size_t size) {
  absl::StatusOr<Mapping> reserved =
      Map(-1, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_HUGE_2MB);
  if (reserved.ok()) return reserved;

  // Transparent huge pages need an aligned range, so this maps more and cuts both ends off.
  absl::StatusOr<Mapping> plain = Anonymous(size + kHugePage);
  DARPC_RETURN_IF_ERROR(plain.status());
  const std::span<std::byte> all = std::exchange(plain->bytes_, {});
  const size_t lead = -reinterpret_cast<uintptr_t>(all.data()) % kHugePage;
  const Mapping before(all.first(lead));
  const Mapping after(all.subspan(lead + size));
  madvise(all.data() + lead, size, MADV_HUGEPAGE);
  return Mapping(all.subspan(lead, size));
}

absl::StatusOr<Mapping> Mapping::Shared(int fd, size_t size) { return Map(fd, size, MAP_SHARED); }

absl::StatusOr<Mapping> Mapping::Map(int fd, size_t size, int flags) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (start == MAP_FAILED) return SystemError(Cat("cannot map ", size, " bytes"), errno);
  // A child has no use for these pages. Sharing them would keep a dead process's rings alive, and
  // before Linux 5.12 a write would then move a registered page away from under the device.
  madvise(start, size, MADV_DONTFORK);
  return Mapping({static_cast<std::byte*>(start), size});
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace darpc::internal
