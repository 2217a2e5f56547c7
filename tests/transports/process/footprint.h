#pragma once

#include <string>

#include "gtest/gtest.h"
#include "tests/support/network.h"

namespace darpc::test {

// What this process holds of the system, taken at construction: descriptors, shared and pinned
// memory, and with rdma the lines of `rdma resource`.
class Footprint {
 public:
  // First has the library and rdma-core open what they keep for good, and waits for earlier
  // connections to be torn down. No server or channel may be alive.
  explicit Footprint(const Network& network);

  // Waits for the process to be back there.
  testing::AssertionResult IsRestored() const;

 private:
  std::string Measure() const;

  const Transport transport_;
  std::string start_;
};

// Bytes in use by malloc. Sanitizers make it zero, and have their own check for leaks.
size_t HeapInUse();

}  // namespace darpc::test
