// Turns a violation into a failure of the running test.

#include <gtest/gtest.h>

#include "tests/support/simnic/nic.h"

namespace darpc::simnic {

void RecordViolation(Rule rule, std::string message) {
  // One mistake in a loop would otherwise bury its own first report.
  constexpr size_t kMostFailures = 16;

  std::vector<Violation>& violations = nic().violations;
  violations.push_back({rule, std::move(message)});
  if (!nic().tolerates_violations && violations.size() <= kMostFailures) {
    ADD_FAILURE() << "the simulated NIC saw a violation of " << violations.back();
  }
}

std::vector<Violation> Violations() {
  const auto lock = Lock();
  return nic().violations;
}

void TolerateViolations() {
  const auto lock = Lock();
  nic().tolerates_violations = true;
}

}  // namespace darpc::simnic
