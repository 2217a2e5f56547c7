#pragma once

#include <cstddef>
#include <string_view>

namespace cache {

// Returns the core that owns a key. Clients and servers must agree on it, which std::hash does not
// promise.
inline size_t ShardOf(std::string_view key, size_t cores) {
  size_t hash = 0;
  for (const unsigned char byte : key) hash = (hash * 131 + byte) % 1'000'003;
  return hash % cores;
}

}  // namespace cache
