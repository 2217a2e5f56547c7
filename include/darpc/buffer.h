#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "darpc/internal/private_access.h"

namespace darpc {

namespace internal {

struct BufferOwner;

// Matches a string, vector, array or span of plain data that is not a temporary. It excludes string
// literals, whose NUL would be included.
template <typename Range>
concept Memory = std::ranges::contiguous_range<Range> && std::ranges::borrowed_range<Range> &&
                 std::is_trivially_copyable_v<std::ranges::range_value_t<Range>> &&
                 !std::is_same_v<std::remove_extent_t<std::remove_reference_t<Range>>, const char>;

}  // namespace internal

// Reference-counted bytes for attachments and regions. Copies and slices share the bytes, and any
// thread may hold a copy. The library keeps a copy while it, the device or the peer may touch the
// bytes, and the memory is released with the last copy. Once a call or transfer has its outcome,
// only the caller touches the bytes, whatever the kind of buffer.
class Buffer {
 public:
  // A Release callback runs once, on any thread, and must not block.
  using Release = absl::AnyInvocable<void()>;

  Buffer() = default;

  // Allocates pooled memory that is registered as by `Register`, aligned to 4 KiB, in transparent
  // huge pages, and on the NUMA node of the first device that uses it. It is not zeroed.
  static absl::StatusOr<Buffer> Allocate(size_t size);

  // Wraps the application's memory without registering it, so the CPU copies to and from it. The
  // library stops touching the memory as soon as the future of its call or transfer is dropped.
  template <internal::Memory Range>
  static Buffer Wrap(Range&& memory, Release release = {}) {
    return Adopt(BytesOf(memory), kWritable<Range>, Registered::kNo, std::move(release));
  }

  // Wraps memory that each RDMA device registers at first use. The device then moves the bytes with
  // no copy, for every channel and across reconnects. The memory must stay mapped until `release`
  // has run. If you drop a future, use `Lend` to learn when the device is done with the memory.
  template <internal::Memory Range>
  static Buffer Register(Range&& memory, Release release) {
    return Adopt(BytesOf(memory), kWritable<Range>, Registered::kYes, std::move(release));
  }

  // Works like `Wrap`, but takes ownership of the string.
  static Buffer FromString(std::string text);

  // Returns a part of the buffer. A range that runs past the end is shortened.
  [[nodiscard]] Buffer Slice(size_t offset, size_t length = SIZE_MAX) const {
    offset = std::min(offset, size());
    return {owner_, bytes_.subspan(offset, std::min(length, size() - offset)), writable_};
  }

  // Returns the same bytes with a separate reference count. `returned` runs when the last copy of
  // the result is gone, and the bytes may then be reused.
  [[nodiscard]] Buffer Lend(Release returned) const;

  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), size()}; }

  // A buffer of const memory is not writable, and its `mutable_bytes` are empty.
  bool writable() const { return writable_; }
  std::span<std::byte> mutable_bytes() const { return bytes_.first(writable_ ? size() : 0); }

  // A Buffer that has been moved from is empty.
  Buffer(const Buffer&) = default;
  Buffer(Buffer&& other) noexcept
      : Buffer(std::move(other.owner_), std::exchange(other.bytes_, {}), other.writable_) {}
  Buffer& operator=(Buffer other) noexcept {
    owner_.swap(other.owner_);
    bytes_ = other.bytes_;
    writable_ = other.writable_;
    return *this;
  }

 private:
  friend struct internal::PrivateAccess;

  enum class Registered : bool { kNo, kYes };

  Buffer(std::shared_ptr<const internal::BufferOwner> owner, std::span<std::byte> bytes,
         bool writable)
      : owner_(std::move(owner)), bytes_(bytes), writable_(writable) {}

  template <typename Range>
  static constexpr bool kWritable =
      !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<Range>>>;

  template <typename Range>
  static std::span<const std::byte> BytesOf(Range& memory) {
    return std::as_bytes(std::span(std::ranges::data(memory), std::ranges::size(memory)));
  }

  static Buffer Adopt(std::span<const std::byte> bytes, bool writable, Registered registered,
                      Release release);

  std::shared_ptr<const internal::BufferOwner> owner_;
  std::span<std::byte> bytes_;
  bool writable_ = true;
};

// Lets the pool take the huge pages that the host has reserved with `vm.nr_hugepages`, from now on.
// By default it leaves them alone, since they may be meant for another program.
void UseReservedHugePages(bool use);

}  // namespace darpc
