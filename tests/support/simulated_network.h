#pragma once

#include <cstddef>
#include <string>

#include "darpc/pinned_memory.h"
#include "gtest/gtest.h"
#include "src/base/manager_thread.h"
#include "tests/support/network.h"
#include "tests/support/simnic/simnic.h"
#include "tests/support/waiting.h"

namespace darpc::test {

// The verbs transport on the simulated NIC. Every test ends with a check for leaks.
inline Network SimulatedNetwork(simnic::Profile profile) {
  const auto set_up = [profile] {
    simnic::Reset(profile);
    SetPinnedMemoryBudget(size_t{1} << 30);  // This host's locked-memory limit must not matter.
  };
  const auto expect_nothing_left = [] {
    // A dial that was given up may not have begun yet, and so hold nothing so far.
    if (internal::ManagerThread::Start().ok()) internal::ManagerThread::Get().RunAndWait([] {});
    EXPECT_TRUE(Eventually([] { return simnic::LiveResources() == simnic::Resources(); }))
        << simnic::LiveResources();
  };
  return {.name = std::string(simnic::Name(profile)),
          .transport = Transport::kRdma,
          .host = simnic::kDevice0Address,
          .set_up = set_up,
          .tear_down = expect_nothing_left};
}

}  // namespace darpc::test
