// The verbs transport on each profile of the simulated NIC. Every test ends with a check for leaks.

#include "darpc/pinned_memory.h"
#include "gtest/gtest.h"
#include "src/base/manager.h"
#include "tests/simnic/simnic.h"
#include "tests/support/network.h"
#include "tests/support/waiting.h"

namespace darpc::test {
namespace {

// Whatever the locked-memory limit of this host.
constexpr size_t kBudget = size_t{1} << 30;

void ExpectNothingLeft() {
  // A dial that was given up may not have begun yet, and so hold nothing so far.
  if (internal::Manager::Start().ok()) internal::Manager::Get().RunAndWait([] {});
  EXPECT_TRUE(Eventually([] { return simnic::LiveResources() == simnic::Resources(); }))
      << simnic::LiveResources();
}

}  // namespace

std::vector<Network> Networks() {
  std::vector<Network> networks;
  networks.reserve(simnic::kProfiles.size());
  for (const simnic::Profile profile : simnic::kProfiles) {
    networks.push_back({.name = std::string(simnic::Name(profile)),
                        .transport = Transport::kRdma,
                        .host = simnic::kDevice0Address,
                        .set_up =
                            [profile] {
                              simnic::Reset(profile);
                              SetPinnedMemoryBudget(kBudget);
                            },
                        .tear_down = ExpectNothingLeft});
  }
  return networks;
}

}  // namespace darpc::test
