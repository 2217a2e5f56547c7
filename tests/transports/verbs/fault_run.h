#pragma once

#include "tests/transports/verbs/fault_plan.h"

namespace darpc::test {

// Carries out the plan on a fresh simulated NIC, and fails the test for each promise that the
// library breaks. It does not return if the library hangs.
void RunWithFaults(const FaultPlan& plan);

}  // namespace darpc::test
