#pragma once

#include <memory>
#include <vector>

#include "darpc/core.h"

namespace darpc {

// Owns one T for each core of a server, and creates it when that core first asks. Each core uses
// only its own T, so nothing is locked. A PerCore serves one Server at a time.
template <typename T>
class PerCore {
 public:
  // Call this on `core`, or while its server is not running.
  T& operator[](const Core& core) {
    std::unique_ptr<Shard>& shard = shards_[core.index()];
    if (shard == nullptr) shard = std::make_unique<Shard>();
    return shard->value;
  }

 private:
  // The alignment keeps two shards from sharing a cache line.
  struct alignas(128) Shard {
    T value = T();
  };

  std::vector<std::unique_ptr<Shard>> shards_{Core::kMaxCount};
};

}  // namespace darpc
