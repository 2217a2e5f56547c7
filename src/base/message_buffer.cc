#include "darpc/internal/message_buffer.h"

#include <bit>

#include "src/base/buffer_pool.h"

namespace darpc::internal {

// Malloc gives large blocks back to the kernel, so that each message would fault its pages in anew.
void MessageBuffer::Grow(size_t size) {
  constexpr size_t kRoundedBelow = 4096;
  constexpr size_t kPooledFrom = 65536;
  const size_t capacity = size < kRoundedBelow ? std::bit_ceil(size) : size;
  *this = {};  // It stays valid if the allocation throws.
  large_ = size >= kPooledFrom ? TakeFromBufferPool(size).value_or(Buffer()) : Buffer();
  small_ = large_.empty() ? std::make_unique_for_overwrite<std::byte[]>(capacity) : nullptr;
  capacity_ = capacity;
  data_ = large_.empty() ? small_.get() : large_.mutable_bytes().data();
}

}  // namespace darpc::internal
