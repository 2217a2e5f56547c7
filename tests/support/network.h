#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "darpc/options.h"
#include "darpc/transport.h"

namespace darpc::test {

// Who polls for a test's channels.
enum class Client {
  kShared,
  kActive,
  kPassive,  // The test's own thread, whenever it waits.
  kEpoll,    // As kPassive, and a thread of the test's that watches the Poller's descriptor.
};

// Something that a suite can run on.
struct Network {
  std::string AddressOf(int port) const {
    return std::string(TransportName(transport)) + "://" + host + ":" + std::to_string(port);
  }

  std::string name;
  Transport transport;
  std::string host;
  Polling polling = Polling::kAdaptive;

  Client client = Client::kShared;
  bool trust_peers = false;

  // Before each test, and after all of its servers and channels are gone.
  std::function<void()> set_up = [] {};
  std::function<void()> tear_down = [] {};
};

inline void PrintTo(const Network& network, std::ostream* out) { *out << network.name; }

// Each test executable defines this: for the real transports, or for the simulated NIC.
std::vector<Network> Networks();

// Adds a copy with `LinkOptions::trust_peers` of each of these that is on rdma with a shared
// client.
std::vector<Network> AlsoTrusted(std::vector<Network> networks);

// The same as `Networks`, each with every kind of client.
std::vector<Network> NetworksWithEveryClient();

// Those, and each in every other polling mode.
std::vector<Network> NetworksInEveryMode();

}  // namespace darpc::test
