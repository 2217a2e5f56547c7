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

// A string, vector, array or span of plain data that outlives the expression that names it. Not a
// string literal, which would bring its NUL along.
template <typename Range>
concept Memory = std::ranges::contiguous_range<Range> && std::ranges::borrowed_range<Range> &&
                 std::is_trivially_copyable_v<std::ranges::range_value_t<Range>> &&
                 !std::is_same_v<std::remove_extent_t<std::remove_reference_t<Range>>, const char>;

}  // namespace internal

// Raw bytes for attachments and regions, counted by reference. Copies and slices share the bytes,
// and any thread may have one. The library keeps a copy for as long as it, the device or the peer
// may touch them, so memory is released when its last copy is gone. Once a call or transfer has its
// outcome, the bytes are the caller's again, whatever the kind of buffer.
class Buffer {
 public:
  // Runs once, on any thread, and must not block.
  using Release = absl::AnyInvocable<void()>;

  Buffer() = default;

  // From the library's pool: registered as by `Register`, aligned to 4 KiB, in transparent huge
  // pages, and on the NUMA node of the first device that uses it. It is not zeroed.
  static absl::StatusOr<Buffer> Allocate(size_t size);

  // The application's own memory, which is never registered: the CPU copies to and from it. The
  // library also stops touching it as soon as the future of its call or transfer is dropped.
  template <internal::Memory Range>
  static Buffer Wrap(Range&& memory, Release release = {}) {
    return Adopt(BytesOf(memory), kWritable<Range>, Registered::kNo, std::move(release));
  }

  // The same, but each RDMA device registers it at first use, and then moves its bytes with no
  // copy, for every channel and across reconnects. It must stay mapped until `release` has run.
  // A dropped future gives no outcome, so then `Lend` tells when the device is done with it.
  template <internal::Memory Range>
  static Buffer Register(Range&& memory, Release release) {
    return Adopt(BytesOf(memory), kWritable<Range>, Registered::kYes, std::move(release));
  }

  // As `Wrap`, with a string that it takes over.
  static Buffer FromString(std::string text);

  // A part of it, cut short where it ends.
  [[nodiscard]] Buffer Slice(size_t offset, size_t length = SIZE_MAX) const {
    offset = std::min(offset, size());
    return {owner_, bytes_.subspan(offset, std::min(length, size() - offset)), writable_};
  }

  // The same bytes with a count of their own, for one use: `returned` runs when the last copy of
  // the result is gone, and then they may be reused.
  [[nodiscard]] Buffer Lend(Release returned) const;

  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), size()}; }

  // Memory that was given as const is not, and has no `mutable_bytes`.
  bool writable() const { return writable_; }
  std::span<std::byte> mutable_bytes() const { return bytes_.first(writable_ ? size() : 0); }

  // A move leaves it empty.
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
