#pragma once

#include <string>

#include "gtest/gtest.h"
#include "tests/support/network.h"

namespace darpc::test {

// Records at construction what this process holds: descriptors, shared and pinned memory, and with
// rdma the lines of `rdma resource`.
class ResourceSnapshot {
 public:
  // First makes the library and rdma-core open what they keep for good, and waits for earlier
  // connections to be torn down. No server or channel may be alive.
  explicit ResourceSnapshot(const Network& network);

  // Waits until the process holds what it held at construction.
  testing::AssertionResult IsRestored() const;

 private:
  std::string Measure() const;

  const Transport transport_;
  std::string start_;
};

// Returns the bytes that malloc has in use. Sanitizers make it zero, and check for leaks
// themselves.
size_t HeapInUse();

}  // namespace darpc::test
