// What darpc-bench does once it has read its command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/fleet.h"
#include "bench/paced.h"
#include "bench/slow_calls.h"
#include "src/program/serve.h"

namespace darpc::bench {

enum class Crowd { kNone, kOverload, kFairness, kThreads, kStorm };

struct Settings {
  std::string listen = "shm://127.0.0.1:0";  // The address of the benchmark's own server.
  std::string connect;
  ChannelOptions security;  // It has the key, the token, the transports and TLS.
  std::vector<int> cores;
  Polling polling = Polling::kAdaptive;
  Load load;
  int connections = 1;
  int idle = 0;
  std::optional<Access> bulk;
  std::optional<Pace> pace;
  Crowd crowd = Crowd::kNone;
  Overload overload;
  std::optional<FleetScenario> fleet;
  int storm_connections = 10'000;
  bool json = false;
  bool no_statistics = false;
  LinkOptions link;

  std::optional<int> core(size_t index) const {
    return index < cores.size() ? std::optional(cores[index]) : std::nullopt;
  }
};

absl::Status RunServer(const Settings& settings, program::ServerSettings server);
absl::Status RunClient(const Settings& settings, const std::string& address, Report& report);
absl::Status RunAgainstOwnServer(Settings settings, Report& report);

}  // namespace darpc::bench
