// Not for applications.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "darpc/buffer.h"

namespace darpc::internal {

// Holds a serialised message, and reuses its memory for the next. One thread at a time may use it.
class MessageBuffer {
 public:
  MessageBuffer() = default;
  explicit MessageBuffer(std::span<const std::byte> bytes) {
    std::copy(bytes.begin(), bytes.end(), Reset(bytes.size()));
  }

  MessageBuffer(MessageBuffer&& other) noexcept { *this = std::move(other); }
  MessageBuffer& operator=(MessageBuffer&& other) noexcept {
    small_ = std::move(other.small_);
    large_ = std::move(other.large_);
    data_ = std::exchange(other.data_, nullptr);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  // Discards the contents, and returns room for `size` bytes.
  std::byte* Reset(size_t size) {
    if (size > capacity_) Grow(size);
    size_ = size;
    return data_;
  }

  std::span<const std::byte> bytes() const { return {data_, size_}; }
  size_t capacity() const { return capacity_; }

 private:
  void Grow(size_t size);

  std::byte* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  std::unique_ptr<std::byte[]> small_;
  Buffer large_;
};

}  // namespace darpc::internal
