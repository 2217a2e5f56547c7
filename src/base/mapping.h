#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/statusor.h"

namespace darpc::internal {

// Owns pages that are mapped for reading and writing.
class Mapping {
 public:
  static absl::StatusOr<Mapping> Anonymous(size_t size);
  static absl::StatusOr<Mapping> Shared(int fd, size_t size);

  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&&) = delete;
  ~Mapping();

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }

 private:
  static absl::StatusOr<Mapping> Map(int fd, size_t size, int flags);

  explicit Mapping(std::span<std::byte> bytes) : bytes_(bytes) {}

  std::span<std::byte> bytes_;
};

}  // namespace darpc::internal
