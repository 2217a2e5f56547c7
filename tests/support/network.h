#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "darpc/options.h"
#include "darpc/transport.h"

namespace darpc::test {

// Says which thread polls for a test's channels.
enum class Client {
  kShared,
  kActive,
  kPassive,  // The test's own thread polls whenever it waits.
  kEpoll,    // In addition, a thread of the test watches the Poller's descriptor.
};

// A transport and the settings with which a suite runs on it.
struct Network {
  std::string AddressOf(int port) const {
    return std::string(protocol == Protocol::kGrpc ? "grpc" : TransportName(transport)) + "://" +
           host + ":" + std::to_string(port);
  }

  std::string name;
  Transport transport;
  std::string host;
  Polling polling = Polling::kAdaptive;

  Client client = Client::kShared;
  bool trust_peers = false;

  // These run before each test, and after all of its servers and channels are gone.
  std::function<void()> set_up = [] {};
  std::function<void()> tear_down = [] {};

  Protocol protocol = Protocol::kDarpc;
  bool tls = false;
};

inline void PrintTo(const Network& network, std::ostream* out) { *out << network.name; }

// Each test executable defines this: for the real transports, or for the simulated NIC.
std::vector<Network> Networks();

// Adds a copy with `LinkOptions::trust_peers` of each rdma Network that has a shared client.
std::vector<Network> AlsoTrusted(std::vector<Network> networks);

// If there is a tcp Network, these add a Network with darpc's protocol under TLS, or two with gRPC.
std::vector<Network> AlsoTls(std::vector<Network> networks);
std::vector<Network> AlsoGrpc(std::vector<Network> networks);

// Returns each of `Networks` with every kind of client.
std::vector<Network> NetworksWithEveryClient();

// Returns those Networks, and a copy of each in every other polling mode.
std::vector<Network> NetworksInEveryMode();

}  // namespace darpc::test
