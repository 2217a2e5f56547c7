#pragma once

#include <memory>
#include <vector>

#include "darpc/core.h"

namespace darpc {

// One T for each core of a server, made when that core first asks for it. Each core uses its own
// alone, so nothing is locked. It owns them, and serves one Server at a time.
template <typename T>
class PerCore {
 public:
  // On `core`, or while its server does not run.
  T& operator[](const Core& core) {
    std::unique_ptr<Shard>& shard = shards_[core.index()];
    if (shard == nullptr) shard = std::make_unique<Shard>();
    return shard->value;
  }

 private:
  // No two share a cache line.
  struct alignas(128) Shard {
    T value = T();
  };

  std::vector<std::unique_ptr<Shard>> shards_{Core::kMaxCount};
};

}  // namespace darpc
