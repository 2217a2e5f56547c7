#include "src/base/mapping.h"

#include <linux/mman.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "darpc/buffer.h"
#include "src/base/errors.h"

namespace darpc::internal {

namespace {

constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;

constinit std::atomic<bool> use_reserved_huge_pages = false;

absl::StatusOr<Mapping> KeptFromChildren(absl::StatusOr<Mapping> mapping) {
  if (mapping.ok()) KeepFromChildren({mapping->data(), mapping->size()});
  return mapping;
}

}  // namespace

size_t PageSize() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

void KeepFromChildren(std::span<std::byte> pages) {
  madvise(pages.data(), pages.size(), MADV_DONTFORK);
}

absl::StatusOr<Mapping> Mapping::Anonymous(size_t size) {
  return KeptFromChildren(Map(-1, size, kAnonymous));
}

absl::StatusOr<Mapping> Mapping::Huge(size_t size) {
  if (const size_t whole = RoundUp(size, kHugePage);
      use_reserved_huge_pages && whole - size <= size / 8) {
    absl::StatusOr<Mapping> reserved = Map(-1, whole, kAnonymous | MAP_HUGETLB | MAP_HUGE_2MB);
    if (reserved.ok()) return reserved;
  }

  // Transparent huge pages need an aligned range, so this maps more and cuts both ends off.
  size = RoundUp(size, PageSize());
  absl::StatusOr<Mapping> plain = Map(-1, size + kHugePage, kAnonymous);
  DARPC_RETURN_IF_ERROR(plain.status());
  const std::span<std::byte> all = std::exchange(plain->bytes_, {});
  const size_t lead = -reinterpret_cast<uintptr_t>(all.data()) % kHugePage;
  const Mapping before(all.first(lead));
  const Mapping after(all.subspan(lead + size));
  madvise(all.data() + lead, size, MADV_HUGEPAGE);
  return Mapping(all.subspan(lead, size));
}

absl::StatusOr<Mapping> Mapping::Shared(int fd, size_t size) {
  return KeptFromChildren(Map(fd, size, MAP_SHARED));
}

absl::StatusOr<Mapping> Mapping::Map(int fd, size_t size, int flags) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (start == MAP_FAILED) return SystemError(Cat("cannot map ", size, " bytes"), errno);
  return Mapping({static_cast<std::byte*>(start), size});
}

Mapping::~Mapping() {
  // In a child, the range may by now belong to another mapping.
  if (!bytes_.empty() && !generation_.inherited()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace darpc::internal

void darpc::UseReservedHugePages(bool use) { internal::use_reserved_huge_pages = use; }
