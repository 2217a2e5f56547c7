// Hashes whose values every build agrees on, which std::hash and absl::Hash do not promise.
#pragma once

#include <cstdint>
#include <string_view>

#include "darpc/internal/method.h"

namespace darpc::internal {

// This is SplitMix64's finaliser, after which every bit depends on every bit of `value`.
constexpr uint64_t MixBits(uint64_t value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

// This is 64-bit FNV-1a, mixed.
constexpr uint64_t StableHash(std::string_view text) {
  return MixBits(static_cast<uint64_t>(HashMethodName(text)));
}

}  // namespace darpc::internal
