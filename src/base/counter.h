#pragma once

#include <atomic>
#include <cstdint>

namespace darpc::internal {

// A number that one thread at a time changes and any thread may read, at a plain integer's cost.
class Counter {
 public:
  uint64_t get() const { return value_.load(std::memory_order_relaxed); }

  // In a large translation unit GCC would otherwise call this, for every frame.
  [[gnu::always_inline]] void operator+=(uint64_t amount) {
    value_.store(get() + amount, std::memory_order_relaxed);
  }
  [[gnu::always_inline]] void operator++() { *this += 1; }
  [[gnu::always_inline]] void operator--() { value_.store(get() - 1, std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

}  // namespace darpc::internal
