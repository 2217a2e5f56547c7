// Little-endian fields in byte buffers of any alignment.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace darpc::internal {

using Bytes = std::span<const std::byte>;

inline Bytes AsBytes(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <typename T>
concept Field = std::is_integral_v<T> || std::is_enum_v<T>;

// Writes fields into space whose size the caller has already checked.
class ByteWriter {
 public:
  explicit ByteWriter(std::byte* start) : next_(start) {}

  template <Field T>
  ByteWriter& Put(T value) {
    std::memcpy(next_, &value, sizeof value);
    if constexpr (std::endian::native == std::endian::big)
      std::reverse(next_, next_ + sizeof value);
    next_ += sizeof value;
    return *this;
  }

  ByteWriter& Put(Bytes bytes) {
    next_ = std::copy(bytes.begin(), bytes.end(), next_);
    return *this;
  }

  std::byte* next() const { return next_; }

 private:
  std::byte* next_;
};

// Most small messages are this short.
inline bool IsShort(Bytes bytes) { return bytes.size() >= 16 && bytes.size() <= 64; }

template <size_t kEnd>
[[gnu::always_inline]] inline void CopyBothEnds(Bytes from, std::byte* to) {
  std::memcpy(to, from.data(), kEnd);
  std::memcpy(to + from.size() - kEnd, from.data() + from.size() - kEnd, kEnd);
}

// Copies bytes, without a function call if they are short.
[[gnu::always_inline]] inline void CopyShort(Bytes from, std::byte* to) {
  if (from.size() >= 32 && from.size() <= 64) return CopyBothEnds<32>(from, to);
  if (IsShort(from)) return CopyBothEnds<16>(from, to);
  ByteWriter(to).Put(from);
}

// Stops the compiler from reloading fields that it just read from memory that the peer can change.
inline void KeepAsRead() { std::atomic_signal_fence(std::memory_order_seq_cst); }

// Reads fields from a peer's bytes. A read past the end fails and consumes nothing.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes) : rest_(bytes) {}

  // Reads all of the fields or none.
  template <Field... Ts>
  [[nodiscard]] bool Get(Ts&... fields) {
    if (rest_.size() < (sizeof fields + ...)) return false;
    (Load(fields), ...);
    return true;
  }

  [[nodiscard]] bool Take(size_t count, Bytes& bytes) {
    if (rest_.size() < count) return false;
    bytes = rest_.first(count);
    rest_ = rest_.subspan(count);
    return true;
  }

  Bytes rest() const { return rest_; }

 private:
  template <Field T>
  void Load(T& field) {
    std::memcpy(&field, rest_.data(), sizeof field);
    if constexpr (std::endian::native == std::endian::big) {
      std::ranges::reverse(std::as_writable_bytes(std::span(&field, 1)));
    }
    rest_ = rest_.subspan(sizeof field);
  }

  Bytes rest_;
};

}  // namespace darpc::internal
