// Turns a breach into a failure of the running test.

#include <gtest/gtest.h>

#include "tests/support/simnic/nic.h"

namespace darpc::simnic {

void RecordBreach(Rule rule, std::string message) {
  // One mistake in a loop would otherwise bury its own first report.
  constexpr size_t kMostFailures = 16;

  std::vector<Breach>& breaches = nic().breaches;
  breaches.push_back({rule, std::move(message)});
  if (!nic().tolerates_breaches && breaches.size() <= kMostFailures) {
    ADD_FAILURE() << "the simulated NIC saw a breach of " << breaches.back();
  }
}

std::vector<Breach> Breaches() {
  const auto lock = Lock();
  return nic().breaches;
}

void TolerateBreaches() {
  const auto lock = Lock();
  nic().tolerates_breaches = true;
}

}  // namespace darpc::simnic
