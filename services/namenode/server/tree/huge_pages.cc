#include "services/namenode/server/tree/huge_pages.h"

#include <sys/mman.h>

#include <cstddef>

namespace namenode {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;

class HugePageResource final : public std::pmr::memory_resource {
  static size_t AlignmentFor(size_t bytes, size_t alignment) {
    return bytes < kHugePageBytes ? alignment : kHugePageBytes;
  }

  void* do_allocate(size_t bytes, size_t alignment) override {
    void* const memory =
        std::pmr::new_delete_resource()->allocate(bytes, AlignmentFor(bytes, alignment));
    if (bytes >= kHugePageBytes) madvise(memory, bytes, MADV_HUGEPAGE);  // It is only a hint.
    return memory;
  }

  void do_deallocate(void* memory, size_t bytes, size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(memory, bytes, AlignmentFor(bytes, alignment));
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

std::pmr::memory_resource* HugePages() {
  static auto* const resource = new HugePageResource;
  return resource;
}

}  // namespace namenode
