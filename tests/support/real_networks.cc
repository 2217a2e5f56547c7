// Tests run on shm and tcp, and also on verbs if DARPC_TEST_RDMA_HOST holds the address of one of
// this host's RDMA devices.

#include <cstdlib>

#include "tests/support/network.h"

namespace darpc::test {

std::vector<Network> Networks() {
  std::vector<Network> networks = {{"Shm", Transport::kShm, "127.0.0.1"},
                                   {"Tcp", Transport::kTcp, "127.0.0.1"}};
  if (const char* host = std::getenv("DARPC_TEST_RDMA_HOST")) {
    networks.push_back({"Verbs", Transport::kRdma, host});
  }
  return networks;
}

}  // namespace darpc::test
