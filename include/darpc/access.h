#pragma once

#include <cstdint>

namespace darpc {

// What the other side may do with memory that is opened to it.
enum class Access : uint8_t { kRead = 1, kWrite = 2, kReadWrite = kRead | kWrite };

constexpr bool Allows(Access granted, Access wanted) {
  return granted == wanted || granted == Access::kReadWrite;
}

}  // namespace darpc
