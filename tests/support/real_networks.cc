// shm and tcp, and verbs too if DARPC_TEST_RDMA_HOST holds the address of an RDMA device of this
// host.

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
