// Makes bulk data in which a lost, repeated or misplaced piece shows.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <ostream>
#include <string>

#include "darpc/buffer.h"
#include "tests/support/checks.h"

namespace darpc::test {

// It repeats only every 251 × 257 bytes, which no slot, page or chunk divides.
inline std::string Pattern(size_t size, unsigned seed = 0) {
  constexpr size_t kPeriod = size_t{251} * 257;
  static const std::string twice = [] {
    std::string bytes(2 * kPeriod, '\0');
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251 + i % 257);
    return bytes;
  }();
  std::string bytes;
  bytes.reserve(size);
  while (bytes.size() < size) {
    bytes.append(twice, size_t{seed} * 7919 % kPeriod, std::min(kPeriod, size - bytes.size()));
  }
  return bytes;
}

enum class Memory { kPool, kRegistered, kPlain };
inline constexpr Memory kMemories[] = {Memory::kPool, Memory::kRegistered, Memory::kPlain};

inline std::ostream& operator<<(std::ostream& out, Memory memory) {
  return out << (memory == Memory::kPool    ? "pool"
                 : memory == Memory::kPlain ? "plain"
                                            : "registered");
}

inline void Fill(const Buffer& buffer, std::string_view bytes) {
  bytes.copy(reinterpret_cast<char*>(buffer.mutable_bytes().data()), buffer.size());
}

inline Buffer Holding(std::string bytes, Memory memory = Memory::kPool) {
  if (memory == Memory::kPlain) return Buffer::FromString(std::move(bytes));
  if (memory == Memory::kRegistered) {
    const auto owned = std::make_shared<std::string>(std::move(bytes));
    return Buffer::Register(*owned, [owned] {});
  }
  Buffer buffer = Must(Buffer::Allocate(bytes.size()));
  Fill(buffer, bytes);
  return buffer;
}

inline Buffer Blank(size_t size, Memory memory = Memory::kPool) {
  return Holding(std::string(size, '.'), memory);
}

inline Buffer ReadOnlyMapping(const std::string& bytes) {
  auto* const pages = static_cast<char*>(
      mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  bytes.copy(pages, bytes.size());
  EXPECT_EQ(mprotect(pages, bytes.size(), PROT_READ), 0);
  return Buffer::Register(std::span<const char>(pages, bytes.size()),
                          [pages, size = bytes.size()] { munmap(pages, size); });
}

// Wraps `buffer`, and raises `returned` when the last reference to the wrapper is dropped.
inline Buffer Lent(const Buffer& buffer, const std::shared_ptr<Signal>& returned) {
  return buffer.Lend([returned] { returned->Raise(); });
}

}  // namespace darpc::test
