// One Network for each profile of the simulated NIC.

#include "tests/support/simulated_network.h"

namespace darpc::test {

std::vector<Network> Networks() {
  std::vector<Network> networks;
  networks.reserve(simnic::kProfiles.size());
  for (const simnic::Profile profile : simnic::kProfiles) {
    networks.push_back(SimulatedNetwork(profile));
  }
  return networks;
}

}  // namespace darpc::test
