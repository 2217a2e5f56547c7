#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "src/base/fork.h"

namespace darpc::internal {

size_t PageSize();

constexpr size_t RoundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// Owns pages that are mapped for reading and writing.
class Mapping {
 public:
  static constexpr size_t kHugePage = size_t{2} << 20;

  static absl::StatusOr<Mapping> Anonymous(size_t size);

  // Maps anonymous memory, in huge pages as far as they fit and the system has them. This is the
  // only kind of mapping that a forked child can read.
  static absl::StatusOr<Mapping> Huge(size_t size);

  static absl::StatusOr<Mapping> Shared(int fd, size_t size);

  Mapping(Mapping&& other) noexcept
      : bytes_(std::exchange(other.bytes_, {})), generation_(other.generation_) {}
  Mapping& operator=(Mapping&&) = delete;
  ~Mapping();

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }

 private:
  static absl::StatusOr<Mapping> Map(int fd, size_t size, int flags);

  explicit Mapping(std::span<std::byte> bytes) : bytes_(bytes) {}

  std::span<std::byte> bytes_;
  ForkGeneration generation_;
};

// Leaves these pages out of a forked child. Sharing them would keep a dead process's rings alive,
// and before Linux 5.12 a write would move a registered page away from under the device.
void KeepFromChildren(std::span<std::byte> pages);

}  // namespace darpc::internal
