#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "darpc/options.h"
#include "darpc/transport.h"

namespace darpc::test {

// Something that a suite can run on.
struct Network {
  std::string AddressOf(int port) const {
    return std::string(TransportName(transport)) + "://" + host + ":" + std::to_string(port);
  }

  std::string name;
  Transport transport;
  std::string host;
  Polling polling = Polling::kAdaptive;

  // Before each test, and after all of its servers and channels are gone.
  std::function<void()> set_up = [] {};
  std::function<void()> tear_down = [] {};
};

inline void PrintTo(const Network& network, std::ostream* out) { *out << network.name; }

// Each test executable defines this: for the real transports, or for the simulated NIC.
std::vector<Network> Networks();

// The same, each in every polling mode.
std::vector<Network> NetworksInEveryPollingMode();

}  // namespace darpc::test
