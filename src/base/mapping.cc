#include "src/base/mapping.h"

#include <sys/mman.h>

#include <cerrno>

#include "src/base/errors.h"

namespace darpc::internal {

absl::StatusOr<Mapping> Mapping::Anonymous(size_t size) {
  return Map(-1, size, MAP_PRIVATE | MAP_ANONYMOUS);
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
