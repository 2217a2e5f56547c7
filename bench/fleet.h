#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "bench/child.h"
#include "bench/load_options.h"
#include "darpc/channel.h"

namespace darpc::bench {

// What happens to a channel that takes three servers in turn.
enum class FleetScenario {
  kPlain,    // It keeps calls in flight.
  kKeyed,    // It does the same with a routing key for each call.
  kRestart,  // The servers restart meanwhile, one after another.
  kFreeze,   // One server freezes. The latency is the time until the last failed call had started.
  kStall,    // One server delays a tenth of its calls.
  kHedge,    // The same happens, and calls are hedged.
};

struct ServerProcess {
  Child process;
  std::string address;
};

using ServerStarter = absl::FunctionRef<absl::StatusOr<ServerProcess>(const std::string& address)>;

absl::Status RunFleet(FleetScenario scenario, ServerStarter start, const std::string& any_port,
                      ChannelOptions options, const Load& load, std::optional<int> client_cpu,
                      Report& report);

}  // namespace darpc::bench
