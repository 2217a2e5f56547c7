// What one seed of the fault runs stands for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "darpc/channel.h"
#include "darpc/server.h"
#include "tests/support/simnic/simnic.h"

namespace darpc::test {

struct PlannedCall {
  enum class Handler {
    kImmediate,
    kDeferred,    // Answered by another thread.
    kIdempotent,  // The same, and the library may run it again.
    kParked,      // Answered only once it is cancelled. Such a call has a timeout.
    kAttached,    // Pulls one attachment and pushes it into another.
    kGranting,    // Grants a region, which the caller writes and reads.
    kStreaming,
  };
  enum class Caller { kWaitsAtOnce, kWaitsLater, kUsesThen, kCancels, kDrops };

  size_t number = 0;  // Its index among all the plan's calls.
  size_t size = 0;    // Of its data.
  Handler handler = Handler::kImmediate;
  Caller caller = Caller::kWaitsAtOnce;
  CallOptions options = {};
};

struct PlannedStep {
  enum class Action {
    kCall,
    kCallInBatch,
    kCloseChannel,
    kShutDownServer,
    kBreakCq,
    kFlapPort,
    kFailDevice,
    kRemoveDevice,
  };

  Action action = Action::kCall;
  size_t target = 0;             // A channel, server or device; for kBreakCq, any number.
  absl::Duration duration = {};  // Of an outage, or the grace of a shutdown.
  std::vector<PlannedCall> calls = {};
};

struct PlannedServer {
  std::string host;
  ServerOptions options;
};

struct PlannedChannel {
  struct Address {
    size_t server;
    std::string host;
  };

  std::vector<Address> addresses;
  ChannelOptions options;
};

struct FaultPlan {
  static FaultPlan For(uint64_t seed);

  // Every value that a plan may give to `ChannelOptions::poll`.
  static std::vector<PollOptions> PollChoices();

  simnic::Profile profile = {};
  simnic::Faults faults;
  size_t budget = 0;  // Of pinned memory.
  bool calm = false;  // Nothing goes wrong but delays, so a call has no excuse to fail.
  std::vector<PlannedServer> servers;
  std::vector<PlannedChannel> channels;
  std::vector<std::vector<PlannedStep>> threads;
  size_t call_count = 0;
};

}  // namespace darpc::test
